"""Makes numba forget machine code, in which it has frozen the values of globals.

Its own ``recompile`` drops a declared return type, keeps the code of helpers from ``overload``, and
is not offered by ``vectorize``. Only declared signatures are compiled again at once.
"""

import types
from typing import Any

from simkit._engine.patches.numba_internals import declared_signatures, templates_of


def renew_jitted(function: Any) -> None:
    """Renew a function from ``numba.jit``, and keep it from using a cache on disk."""
    signatures = declared_signatures(function)
    function._cache.disable()
    function._make_finalizer()()
    function._reset_overloads()
    function.disable_compile(False)
    for signature in signatures:
        function.compile(signature)
    function.disable_compile(bool(signatures))


def renew_vectorized(function: Any) -> None:
    """Renew a function from ``numba.vectorize``, and keep it from using a cache on disk."""
    from numba.np.ufunc import _internal, ufuncbuilder

    dispatcher, is_declared = function._dispatcher, function._frozen
    signatures = list(dispatcher.overloads) if is_declared else []
    identity = function.identity
    # numba 0.60 does not keep this. To assume it only allows reductions that would have raised.
    if identity is None and getattr(function, "reorderable", True):
        identity = "reorderable"
    dispatcher.cache.disable()
    dispatcher.overloads.clear()
    _internal._DUFunc.__init__(function, dispatcher, identity=ufuncbuilder.parse_identity(identity))
    for signature in signatures:
        function.add(signature)
    if is_declared:
        function.disable_compile()


def renew_overloads(function: types.FunctionType) -> None:
    """Renew what ``overload`` or ``register_jitable`` has compiled for a plain function."""
    for template in templates_of(function):
        template._impl_cache.clear()
