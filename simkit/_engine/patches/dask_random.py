"""Keeps dask's threads from drawing from Python's global generator.

dask and tornado call ``random`` in background threads, to time heartbeats and to sample sizes. In
the middle of a call, such a draw would shift the numbers of a component that uses ``random``.
Neither library can be given a generator, so their modules are given another ``random`` module.
"""

import functools
import random
import sys
import types

_PACKAGES = ("dask.", "distributed.", "tornado.")


@functools.cache
def _separate_random_module() -> types.ModuleType:
    """Return a module like ``random`` whose functions draw from a generator of their own."""
    module = types.ModuleType("random")
    vars(module).update(vars(random))
    generator = random.Random()
    for name in random.__all__:
        if hasattr(generator, name):
            setattr(module, name, getattr(generator, name))
    return module


def keep_dask_off_the_global_generator() -> None:
    """Patch those of the libraries' modules that have been imported so far."""
    for name, module in list(sys.modules.items()):
        if name.startswith(_PACKAGES):
            members = vars(module)
            if members.get("random") is random:
                members["random"] = _separate_random_module()
            if members.get("randint") is random.randint:
                members["randint"] = _separate_random_module().randint
