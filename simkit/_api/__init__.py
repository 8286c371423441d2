"""The verbs that join the engine with the analysis: run, load and solve."""
