"""Quark's networks, each in Numba or NumPy and, in the file beside it, in torch."""
