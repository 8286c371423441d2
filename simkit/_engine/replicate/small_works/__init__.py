"""Takes the works of neighbouring cells through the stages as one, where each is very small.

Setting out on a work, and turning its results into pieces, takes as long as dozens of quick
replicates. Here that is done once for many works. Each call is still made with its own cell's
arguments, on its own stream. If anything out of the ordinary happens the results are dropped, and
the works are done one at a time, so nothing here decides what a failure or an odd output means.
"""
