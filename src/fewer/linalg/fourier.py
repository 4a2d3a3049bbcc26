"""What NumPy's FFT lacks. Importing SciPy's would take a tenth of a second."""


def fast_length(least: int) -> int:
    """The shortest length from `least` up that is a power of two times 1, 3, 5, 9 or 15.

    >>> fast_length(1000), fast_length(1025), fast_length(1)
    (1024, 1152, 1)
    """
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))
