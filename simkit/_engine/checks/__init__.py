"""Whether results repeat, and whether stored ones still hold.

`trials` tries the components before the work, `confirming` checks new results after it, and
`staleness` checks those of earlier runs. The last two compute replicates again through `repeats`.
"""
