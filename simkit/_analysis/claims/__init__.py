"""From claims to verdicts.

`contrasts` turns a claim into numbers to compare with zero, `measuring` gives each an interval, and
`decision` is the table that decides it. `doubts` withholds the decisions that cannot be trusted,
and `verdicts` makes one verdict of them all.
"""
