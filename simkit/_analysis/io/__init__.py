"""Results to and from files, and from tables that were computed elsewhere."""
