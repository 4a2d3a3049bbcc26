"""From bytes to cells: a module for each kind of file."""
