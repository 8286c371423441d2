"""Calls a numba function by its address from other compiled code, and reads its dicts there.

An ordinary call from one numba function to another links and optimises the callee again. That takes
as long as compiling it did, and with ``fastmath`` it could change its numbers.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils, imputils

from simkit._engine.patches.numba_internals import has_fixed_signatures


class MachineCode(NamedTuple):
    """One compiled version of a function."""

    address: int
    signature: Any
    owner: object
    """The code lives as long as this does."""


def machine_code_for(function: Any, argument_types: Sequence[Any]) -> MachineCode | None:
    """Return what a call with such arguments would run, if that is compiled and needs no Python."""
    chosen = tuple(argument_types)
    if has_fixed_signatures(function):
        # Python checks an unsafe conversion, as of NaN to an int, and compiled code does not.
        signature = function.typingctx.resolve_overload(
            function,
            function.nopython_signatures,
            chosen,
            {},
            allow_ambiguous=False,
            unsafe_casting=False,
        )
        if signature is None:
            return None
        chosen = signature.args
    compiled = function.overloads.get(chosen)
    if compiled is None or compiled.objectmode:
        return None
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return MachineCode(address, compiled.signature, compiled)


@contextmanager
def result_of_call(
    context: Any, builder: Any, address: Any, signature: Any, arguments: Sequence[Any]
) -> Iterator[Any]:
    """Emit a call, and return a context for the code that runs on its result if it did not raise.

    Its own exceptions are dropped. One from Python, such as Ctrl-C in ``objmode``, is passed on.
    """
    convention = context.call_conv
    function_type = convention.get_function_type(signature.return_type, signature.args)
    function = builder.inttoptr(address, function_type.as_pointer())
    status, result = convention.call_function(
        builder, function, signature.return_type, signature.args, arguments
    )
    with cgutils.if_unlikely(builder, status.is_python_exc):
        convention.return_status_propagate(builder, status)
    with cgutils.if_likely(builder, builder.not_(status.is_error)):
        yield result
        context.nrt.decref(builder, signature.return_type, result)


@contextmanager
def each_entry(context: Any, builder: Any, dict_type: Any, value: Any) -> Iterator[list[Any]]:
    """Emit a loop over a typed dict, and return a context for its body, with a key and a value."""
    items_type = types.DictItemsIterableType(dict_type)
    items = context.make_helper(builder, items_type)
    items.parent = value
    iterator_type = items_type.iterator_type
    iterator = imputils.call_getiter(context, builder, items_type, items._getvalue())
    with imputils.for_iter(context, builder, iterator_type, iterator) as loop:
        yield cgutils.unpack_tuple(builder, loop.value, 2)
    context.nrt.decref(builder, iterator_type, iterator)
