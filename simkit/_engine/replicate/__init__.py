"""What runs on a worker: drawing data, calling estimators and scores, and gathering outputs.

`execute` is the way in. It takes a task through `drawing` and `groups`, a chunk at a time.
"""
