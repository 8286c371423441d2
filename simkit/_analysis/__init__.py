"""Turns stored replicates into summaries, errors and verdicts. `analyse` is the way in."""
