"""Whether results repeat, and whether stored ones still hold."""
