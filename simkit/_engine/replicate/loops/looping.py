"""Runs one compiled version of a function over chunks."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from simkit._engine.patches.numba_calls import MachineCode, machine_code_for
from simkit._engine.replicate.loops.driver import Addresses, Argument, address_of, driver_for
from simkit._engine.replicate.loops.inputs import buffers_of
from simkit._engine.replicate.loops.tapes import GOES_ON, UNSUITABLE, Tapes
from simkit._engine.replicate.stacking import UnstackableError
from simkit._spec.annotations import signature_of

# Results may be larger than those before them. Room that is never written to costs no memory.
_SPARE_ROOM = 2.0


class Rows(NamedTuple):
    """The replicates of a chunk, and the words that a loop writes before each of its calls."""

    replicates: NDArray[np.int64]
    states: NDArray[np.uint64]
    generator: NDArray[np.uint64]
    calls_begun: NDArray[np.int64]
    current_replicate: NDArray[np.int64]


class Loop:
    """The calls of some machine code, which differ only in the arguments that vary."""

    def __init__(
        self, code: MachineCode, arguments: dict[str, Argument], example: Mapping[str, Any]
    ) -> None:
        self.returns_typed_dicts = isinstance(code.signature.return_type, numba.types.DictType)
        self._code = code
        self._varying = {name: each.type for name, each in arguments.items() if each.varies}
        self._shared = tuple(example[name] for name, each in arguments.items() if each.is_shared)
        self._arguments = tuple(arguments.values())
        self._items_per_row: Any = 1.0
        """For each tape, how many items a replicate has been seen to add."""

    def run(self, columns: Mapping[str, Any], rows: Rows) -> tuple[Any, NDArray[np.bool_]]:
        """Return the columns of the results of the calls that did not raise, and which those are.

        Raise `UnstackableError` if the arguments or the results do not suit a loop.
        """
        buffers = [
            b for name, kind in self._varying.items() for b in buffers_of(columns[name], kind)
        ]
        inputs = np.array([address_of(buffer) for buffer in buffers], np.int64)
        driver = driver_for(self._code.signature, self._arguments)
        count = len(rows.replicates)
        while True:  # A call depends on nothing but its row, so the loop can start again.
            wanted = np.broadcast_to(
                _SPARE_ROOM * count * self._items_per_row, len(driver.tape_dtypes)
            )
            tapes = Tapes(driver.tape_dtypes, np.ceil(wanted).astype(np.int64))
            completed = np.zeros(count, np.bool_)
            addresses = Addresses(
                function=self._code.address,
                inputs=address_of(inputs),
                tapes=address_of(tapes.table),
                completed=address_of(completed),
                **{name: address_of(array) for name, array in rows._asdict().items()},
            )
            outcome = driver.run(addresses, count, self._shared)
            if outcome == UNSUITABLE:
                raise UnstackableError
            if not completed.any():
                return None, completed
            seen = tapes.used / np.count_nonzero(completed)
            if outcome == GOES_ON:
                self._items_per_row = seen
                return driver.result_format.read(tapes), completed
            self._items_per_row = np.maximum(self._items_per_row, seen)


def loop_like(function: Any, example: Mapping[str, Any], varying: Collection[str]) -> Loop | None:
    """Return a loop of calls like ``function(**example)``, or None if that is not compiled."""
    arguments = {}
    for name, parameter in signature_of(function.py_func).parameters.items():
        if name in example:
            argument_type = numba.typeof(example[name])
        else:
            argument_type = numba.types.Omitted(parameter.default)
        arguments[name] = Argument(argument_type, varies=name in varying)
    code = machine_code_for(function, [argument.type for argument in arguments.values()])
    return None if code is None else Loop(code, arguments, example)
