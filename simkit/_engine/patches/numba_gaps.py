"""Fills two gaps in numba, for the functions that are compiled after this module is imported."""

import operator
from typing import Any

from numba import types
from numba.core import boxing, cgutils, errors, pythonapi  # noqa: F401  (boxing has to come first.)
from numba.extending import lower_builtin
from numba.np import arrayobj


def _box_mixed_dict(dict_type: Any, value: Any, boxer: Any) -> Any:
    """Return ``{"n": 5, "estimate": 1.5}`` to Python. numba builds it, but cannot hand it over."""
    result = boxer.pyapi.dict_new()
    items = cgutils.unpack_tuple(boxer.builder, value, len(dict_type))
    for name, item_type, item in zip(dict_type.fields, dict_type.types, items, strict=True):
        boxed = boxer.box(item_type, item)
        with boxer.builder.if_then(cgutils.is_not_null(boxer.builder, boxed)):
            boxer.pyapi.dict_setitem_string(result, name, boxed)
            boxer.pyapi.decref(boxed)
    return result


pythonapi._boxers.functions[types.LiteralStrKeyDict] = _box_mixed_dict


def _write_through_flat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Refuse ``x.flat[i] = ...`` on a read-only array, as numpy does. numba would write to it."""
    if not signature.args[0].array_type.mutable:
        raise errors.NumbaTypeError("Cannot modify a readonly array.")
    return arrayobj.iternext_numpy_getitem_any(context, builder, signature, arguments)


for _value_type in (types.Number, types.Boolean):
    lower_builtin(operator.setitem, types.NumpyFlatType, types.Integer, _value_type)(
        _write_through_flat
    )
