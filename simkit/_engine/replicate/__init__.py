"""What runs on a worker: drawing data, calling estimators and scores, gathering outputs."""
