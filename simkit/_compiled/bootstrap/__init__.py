"""Resampling, and the statistics and intervals of resamples."""
