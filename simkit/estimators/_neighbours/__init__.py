"""Nearest neighbours, and the learners that stand on them."""
