"""Runs tasks in a child process, which can be stopped inside C code and can crash alone.

The `supervisor` sends tasks to its `child` through a pipe. The child writes its `current_call` to
shared memory. From that, `limits` times each call, and a crash is traced to its call.
"""
