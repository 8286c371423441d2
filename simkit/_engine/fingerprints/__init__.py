"""Hashes what results depend on: code, objects, files and libraries."""
