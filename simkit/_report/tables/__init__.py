"""Tables of results: their rows, their layout, and the formats that they are written in."""
