"""Notes the files, folders, environment variables and libraries that calls use as they run.

`hooks` hears of each use from Python, and `tracker` says which results depend on it.
"""
