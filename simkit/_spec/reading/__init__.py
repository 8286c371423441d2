"""Reads tables, labels and returned results by their names."""
