"""Where tasks run: this process, a supervised child, or a dask cluster."""
