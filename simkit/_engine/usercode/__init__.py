"""Tells the user's code from libraries, and reads what it says, holds and can change."""
