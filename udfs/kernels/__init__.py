"""All code that touches single recipients, compiled by Numba."""
