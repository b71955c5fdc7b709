"""Layers that filter by the Laplacian's eigenvalues. They need a whole graph or a batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from edgewise._feedback import EdgewiseError, require_choice, require_count, require_positive
from edgewise.graph import Graph, derive
from edgewise.nn._linear import Features, Linear
from edgewise.ops import SparseFeatures, activate, aggregate, linear
from edgewise.ops._activation import ACTIVATIONS
from edgewise.ops._checks import require_node_rows, require_type_of, require_whole_graph
from edgewise.spectral import Spectrum, largest_eigenvalue
from edgewise.spectral._eigen import fingerprint
from edgewise.spectral._filters import BASES
from edgewise.spectral._laplacian import KINDS, matrix_of


def _operator(graph: Graph, matrix: Callable[[], sparse.csr_array], *key: object) -> Graph:
    """The graph that multiplies by the matrix. Unlike a user's graph, it has negative weights."""

    def build() -> Graph:
        entries = matrix().tocoo()
        kept = entries.data != 0
        arcs = Graph(entries.col[kept], entries.row[kept], graph.num_nodes)
        return arcs._replace(weights=entries.data[kept])

    return graph._cached(("operator", *key), build)


def _chebyshev_terms(doubled: Graph, x: Tensor, degree: int) -> Iterator[Tensor]:
    """T_k(M) x up to the degree, where `doubled` multiplies by 2 M."""
    yield (current := x)
    earlier = None
    for _ in range(degree):
        following = aggregate(doubled, current, add=None if earlier is None else -earlier)
        earlier, current = current, following / 2 if earlier is None else following
        yield current


def _clenshaw(doubled: Graph, term: Callable[[int], Tensor], degree: int) -> Tensor:
    """The sum of T_k(M) term(k), with one product for each degree."""
    current, earlier = term(degree), None
    for k in reversed(range(degree)):
        rest = term(k) if earlier is None else term(k) - earlier
        earlier, current = current, aggregate(doubled, current if k else current / 2, add=rest)
    return current


class PolynomialFilter(nn.Module):
    """A filter whose degree + 1 weights are learned. It starts as the identity.

        monomial:   out = sum of weight[k] L^k x
        chebyshev:  out = sum of weight[k] T_k(2 L / largest - I) x

    Args:
        channels: gives each of this many columns of x its own weights.
        laplacian: as in `ew.spectral`.
        largest: 2 unless given, or for "combinatorial" the graph's `largest_eigenvalue`. On
            batches of that kind give it, so that a graph's result does not depend on the others.
    """

    def __init__(
        self,
        degree: int,
        channels: int = 1,
        *,
        basis: str = "chebyshev",
        laplacian: str = "normalized",
        largest: float | None = None,
    ) -> None:
        super().__init__()
        require_count("degree", degree, least=0)
        require_count("channels", channels)
        require_choice("basis", basis, BASES)
        require_choice("laplacian", laplacian, KINDS)
        require_positive("largest", 2 if largest is None else largest)
        self.basis, self.laplacian, self.largest = basis, laplacian, largest
        self.weight = nn.Parameter(torch.eye(degree + 1, 1).repeat(1, channels))

    def _matrix(self, graph: Graph) -> sparse.csr_array:
        matrix, largest = matrix_of(graph, self.laplacian), self.largest
        if self.basis == "monomial":
            return matrix
        if largest is None and self.laplacian == "combinatorial":
            largest = largest_eigenvalue(graph)
        return 4 / (largest or 2) * matrix - 2 * sparse.eye_array(graph.num_nodes)

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        require_whole_graph(graph, "a polynomial filter")
        require_node_rows(graph, "x", x, self.weight)
        *lower, highest = weights = self.weight
        if len(highest) > 1 and x.shape[1:][-1:] != highest.shape:
            raise EdgewiseError(
                f"x has shape {tuple(x.shape)}, but the layer has {len(highest)} channels."
            )
        key = (self.basis, self.laplacian, self.largest)
        operator = _operator(graph, lambda: self._matrix(graph), *key)
        if self.basis == "chebyshev":
            return _clenshaw(operator, lambda k: weights[k] * x, len(lower))
        out = highest * x
        for weight in reversed(lower):
            out = aggregate(operator, out, add=weight * x)
        return out


def _doubled_for_chebnet(graph: Graph) -> sparse.csr_array:
    loops = graph.sources == graph.targets
    matrix = matrix_of(derive.select_arcs(graph, np.flatnonzero(~loops)), "normalized")
    return 2 * (matrix - sparse.diags_array(matrix.diagonal()))


class Cheb(nn.Module):
    """ChebNet's convolution (Defferrard et al., 2016), which reaches `degree` hops.

        out = b + sum over k = 0 .. degree of T_k(L - I) x W_k

    L - I is -D^-1/2 A D^-1/2, with the graph's self-loops left out. PyG's K is degree + 1.
    """

    def __init__(
        self, in_features: int, out_features: int, degree: int = 2, *, bias: bool = True
    ) -> None:
        super().__init__()
        require_count("degree", degree, least=0)
        self.linears = nn.ModuleList(
            Linear(in_features, out_features, bias and k == 0) for k in range(degree + 1)
        )

    def forward(self, graph: Graph, x: Features) -> Tensor:
        require_whole_graph(graph, "Cheb")
        doubled, degree = (
            _operator(graph, lambda: _doubled_for_chebnet(graph)),
            len(self.linears) - 1,
        )
        out = self.linears[0](x)
        require_node_rows(graph, "x", out)
        # The filter and the maps commute, so the narrower side is the one filtered.
        if isinstance(x, SparseFeatures) or out.shape[1] < x.shape[1]:
            return _clenshaw(doubled, lambda k: self.linears[k](x) if k else out, degree)
        for k, term in enumerate(_chebyshev_terms(doubled, x, degree)):
            out = self.linears[k](term, add=out) if k else out
        return out


class SpectralConv(nn.Module):
    """Convolution in the Fourier basis of one graph (Bruna et al., 2014). Every node hears all.

        one channel:    out = activation(U (weight * U^T x)), with a weight for each eigenvector
        many channels:  out[:, o] = activation(U sum over i of weight[:, i, o] * U^T x[:, i])

    The first form, which you get without the two widths, treats each column of x alike. The basis
    is saved with the weights. It belongs to one graph, with its nodes in one order, and the layer
    refuses any other.

    Args:
        spectrum: from `ew.spectral.eigenpairs`.
        activation: "identity", "relu" or "elu".
    """

    basis: Tensor
    graph_digest: Tensor

    def __init__(
        self,
        spectrum: Spectrum,
        in_features: int | None = None,
        out_features: int | None = None,
        *,
        activation: str = "identity",
    ) -> None:
        super().__init__()
        if not isinstance(spectrum, Spectrum):
            raise TypeError("spectrum must come from ew.spectral.eigenpairs(graph, count).")
        if spectrum.laplacian == "random-walk":
            raise EdgewiseError("The random-walk basis is not orthonormal. Use the normalized one.")
        require_choice("activation", activation, ACTIVATIONS)
        self.activation, count = activation, len(spectrum.values)
        self.register_buffer("basis", torch.tensor(spectrum.vectors).float().contiguous())
        self.register_buffer("graph_digest", torch.tensor(list(fingerprint(spectrum.graph))).byte())
        if in_features is None and out_features is None:
            self.weight = nn.Parameter(torch.ones(count))
        else:
            start = Linear(in_features, out_features).weight.detach().T  # type: ignore[arg-type]
            self.weight = nn.Parameter(start.repeat(count, 1, 1))

    @torch.compiler.disable
    def _require_own(self, graph: Graph) -> None:
        require_whole_graph(graph, "SpectralConv")
        if fingerprint(graph) != bytes(self.graph_digest.tolist()):
            raise EdgewiseError(
                f"This layer's basis belongs to one graph, of {len(self.basis):,} nodes, and this "
                "is another, or the same with its nodes in another order. Cheb and "
                "PolynomialFilter carry over to any graph."
            )

    def forward(self, graph: Graph, x: Tensor) -> Tensor:
        self._require_own(graph)
        require_node_rows(graph, "x", x, self.weight)
        require_type_of("x", x, self.weight)
        if self.weight.ndim == 1:
            mixed = self.weight[:, None] * (self.basis.T @ x.reshape(len(x), -1))
            return activate(linear(self.basis, mixed.T).view(x.shape), self.activation)
        if x.shape[1:] != self.weight.shape[1:2]:
            raise EdgewiseError(
                f"x has shape {tuple(x.shape)}, but the layer takes (rows, "
                f"{self.weight.shape[1]}). Set the layer's in_features to the width of x."
            )
        mixed = torch.einsum("mi,mio->om", self.basis.T @ x, self.weight)
        return activate(linear(self.basis, mixed), self.activation)
