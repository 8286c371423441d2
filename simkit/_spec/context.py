"""Lets a built-in tell a study's call from a direct one."""

from contextvars import ContextVar

in_a_study = ContextVar("in_a_study", default=False)
"""Whether what is returned will be stored beside the results of other replicates."""
