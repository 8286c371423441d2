"""Tells the user's code from libraries, and reads what it says and can change."""
