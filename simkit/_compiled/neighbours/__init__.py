"""Nearest neighbours, and predictions from them."""
