"""Packs the user's program, and loads copies of it that behave as it does.

`packing` and `loading` are the ways in. `pickling` takes the user's code apart with the help of the
``pickled_*`` modules, and `members` chooses what goes with it.
"""
