"""Where the work runs, on threads or a Dask cluster, and how it is stopped."""
