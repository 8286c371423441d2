"""Computes a stage on a whole chunk in one compiled call, where that gives the same values.

`offered_chunks` serves the built-ins that offer such a call. The rest builds one around a user's
numba function: a loop that calls the very machine code that an ordinary call would. Most of those
modules import numba, so `compiled_stage` imports them only once it needs a loop.
"""
