"""The scikit-learn faces. Only these import it, so the command line starts without it."""
