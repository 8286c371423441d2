"""Each metric of each cell, with its error.

Arrays here are by cell, as one flat axis, and then by a variable's `inner` dimensions: those that
are neither cell dimensions nor ``replicate``, such as the points of a prediction.
"""
