"""Signals on a graph: Laplacians, their eigenvectors, and filters.

A signal is an array with a row for each node. `laplacian` names one of:

    combinatorial   L = D - A
    normalized      D^-1/2 L D^-1/2
    random-walk     D^-1 L
    regularized     I - R^-1/2 A R^-1/2, where R is D plus the mean degree

A directed graph is made symmetric, as (A + A^T) / 2, with a notice.
"""

from edgewise.spectral._eigen import Spectrum, eigenpairs
from edgewise.spectral._filters import apply_filter, fill_missing, polynomial_filter
from edgewise.spectral._laplacian import laplacian, largest_eigenvalue, rayleigh_quotient
from edgewise.spectral._responses import band_pass, heat, high_pass, low_pass, tikhonov

__all__ = [
    "Spectrum",
    "apply_filter",
    "band_pass",
    "eigenpairs",
    "fill_missing",
    "heat",
    "high_pass",
    "laplacian",
    "largest_eigenvalue",
    "low_pass",
    "polynomial_filter",
    "rayleigh_quotient",
    "tikhonov",
]
