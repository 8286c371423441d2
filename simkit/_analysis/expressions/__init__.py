"""Values and intervals of users' functions of a summary."""
