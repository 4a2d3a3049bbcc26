"""A trained model as C source, and what it needs of a chip."""
