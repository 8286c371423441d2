"""The journal, and reading it: what is stored, what is missing, and what it was computed from.

Nothing here calls the user's code.
"""
