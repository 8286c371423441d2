"""Runs a stage that is a numba function over a whole chunk, in one compiled loop.

The loop calls the very machine code that an ordinary call would, so its numbers are the same. Only
`compiled_stage` and `column_values` are imported at once, since the others import numba.
"""
