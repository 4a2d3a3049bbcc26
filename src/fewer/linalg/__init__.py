"""Kernels for least squares, and the stepwise moves over them."""
