"""Lends a large setup to call after call, at a cost that does not grow with its size."""
