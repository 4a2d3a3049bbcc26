"""A trained model: its parts, its live state and its file."""
