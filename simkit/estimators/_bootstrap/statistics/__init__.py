"""Statistics bound to data: those that have names, and the user's functions."""
