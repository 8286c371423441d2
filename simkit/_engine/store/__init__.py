"""The journal, and reading it: what is stored, what is missing, and where it came from."""
