"""Hashes what results depend on: code, objects, files and libraries.

`fingerprint` is the way in. It walks a component with `hashing` (for data) and `code_hashing` (for
functions, classes and modules), and keeps their `findings`. Stored results are known by these
hashes, so every word in a description, and the order of the walk, is part of the journal's format.
"""
