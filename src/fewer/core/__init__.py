"""What models and searches share: the objective, least squares and parallel work."""
