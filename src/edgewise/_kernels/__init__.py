"""Numba functions, arrays in and arrays out. They trust their input: callers check it."""
