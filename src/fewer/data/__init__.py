"""Arrays, names, recordings and folds: what every model and search works on."""
