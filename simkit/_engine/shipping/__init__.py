"""Packs the user's program, and loads copies of it that behave as it does."""
