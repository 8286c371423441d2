"""Values and intervals of users' expressions. `variants` explains the method: start there."""
