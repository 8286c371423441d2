"""Keeps calls apart: each has its own random stream, copies and global state."""
