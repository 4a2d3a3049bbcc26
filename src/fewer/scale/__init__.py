"""Long data, in memory or on disk: search on a sample of stretches, then confirm and fit on all."""
