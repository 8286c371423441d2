"""Results on their way in or out: files, tables computed elsewhere, and what displays read."""
