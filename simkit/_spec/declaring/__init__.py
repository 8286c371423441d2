"""A study and its parts as the user declares them, and the checks that a declaration must pass."""
