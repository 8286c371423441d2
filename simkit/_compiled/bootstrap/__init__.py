"""Resampling, and the statistics and intervals of resamples.

Most loops serve many replicates at once, which lie along the first axis of their arrays.
"""
