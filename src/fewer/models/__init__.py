"""Models: each says how well a subset of the inputs predicts the targets."""
