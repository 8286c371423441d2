"""Each metric of each cell, with its error."""
