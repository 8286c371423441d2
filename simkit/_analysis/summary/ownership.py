"""Which factors are each cell's own, and so which cells are distinct.

The Datasets are broadcast: an estimator that does not name ``m`` has a copy of its results at each
level. Everything else shows such copies once, without the label that they differ in.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.lazy import broadcast
from simkit._analysis.uncertainty.arrays import Array, positions_by_key, row_numbers
from simkit._spec.about import About

OWNERS = ("dgp", "estimator")
"""The dimensions whose labels decide which factors a cell has."""

Owned = dict[str, xr.Variable]
"""For each factor, and each other column of a design table, where it is a cell's own."""


@dataclass(frozen=True)
class Ownership:
    """The factors that a study's components name.

    Attributes
    ----------
    factors
        All the study's factors.
    by_estimator
        By dgp and estimator, those that the outputs depend on.
    by_known_value
        By dgp and name, those that the truth or a known value depends on.
    by_output
        The variables and factors that the transform made each of its outputs from.
    by_metric
        The variables and factors that each metric takes.
    """

    factors: list[str] = field(default_factory=list)
    by_estimator: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    by_known_value: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    by_output: dict[str, list[str]] = field(default_factory=dict)
    by_metric: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, about: About) -> "Ownership":
        """Return what a run recorded. The metrics are added as they are computed."""
        known_uses, transform_uses = about.get("known_uses", {}), about.get("transform_uses", {})
        uses = about.get("uses_once_excluded", about["uses"])
        return cls(about["factors"], uses, known_uses, transform_uses)

    def owned(
        self,
        present: xr.DataArray,
        names: Collection[str] = (),
        contents: Iterable[xr.Variable] = (),
    ) -> Owned:
        """Return where each factor is a cell's own, in an array with the labels of `present`.

        A cell owns the factors that its outputs depend on, those of the metrics and known values
        in `names`, and any other along which its `contents` differ, as those of an expression may.
        A label that nothing names, such as a scenario's, is kept where all the copies agree in it.
        Only the cells that have a `present` element are compared.
        """
        columns = _columns_of(present, self.factors)
        if self._own({}, ()) >= set(columns):  # In most studies, every cell has every factor.
            return {name: xr.Variable((), True) for name in columns}

        table = _CellTable(present, columns)
        unnamed = set(columns) - self._named_anywhere(table.owners)
        content_numbers = table.numbered(contents)
        owned = {name: np.zeros(table.size, bool) for name in columns}
        for labels, rows in table.by_owner():
            compared = rows[table.present[rows]]
            if compared.size:
                own = table.needed(compared, content_numbers, self._own(labels, names))
            else:
                own = self._own(labels, ())
            for name in own & owned.keys():
                owned[name][rows] = True
            for name in unnamed - own:
                owned[name][rows] = table.copies_agree(rows, own, name)
        return {name: table.variable(flags) for name, flags in owned.items()}

    def _own(self, labels: Mapping[str, Any], names: Collection[str]) -> set[str]:
        """Return the factors of one dgp and estimator, with those of some metrics or known values.

        If `labels` does not say which dgp or estimator it is, return those that all of them have.
        """
        taken = set(names)
        for inputs_of in (self.by_metric, self.by_output):
            taken = taken.union(*(inputs_of[name] for name in taken & inputs_of.keys()))
        own = set(self.factors)
        for dgp, by_label in _matching(self.by_estimator, labels.get("dgp")).items():
            known = self.by_known_value.get(dgp, {})
            of_inputs = taken.union(*(known[name] for name in taken & known.keys()))
            for factors in _matching(by_label, labels.get("estimator")).values():
                own &= {*factors, *of_inputs}
        return own

    def _named_anywhere(self, owners: Collection[str]) -> set[str]:
        """Return the factors that some component names, if the `owners` say which cell is whose."""
        by_dgp = self.by_estimator.values()
        has_several = {
            "dgp": len(by_dgp) > 1,
            "estimator": any(len(by_label) > 1 for by_label in by_dgp),
        }
        if any(has_several[name] and name not in owners for name in OWNERS):
            return set()
        named: set[str] = set()
        for by_label in (*by_dgp, *self.by_known_value.values(), self.by_output, self.by_metric):
            named.update(*by_label.values())
        return named


def first_copies(present: xr.DataArray, owned: Owned) -> xr.DataArray:
    """Return, for each `present` element, the flat position of the first of its copies; else -1."""
    positions = np.arange(present.size)
    is_present = present.values.ravel()
    first = np.where(is_present, positions, -1)
    if not all(flags.values.all() for flags in owned.values()):
        keys = [
            np.where(_flat(flags, present), _codes(present, name), -1)
            for name, flags in owned.items()
        ]
        for dim in present.dims:
            if not any(present[name].dims == (dim,) for name in owned):
                keys.append(_flat(xr.Variable(dim, np.arange(present.sizes[dim])), present))
        numbers = _combined([key[is_present] for key in keys], int(is_present.sum()))
        _, first_of_number = np.unique(numbers, return_index=True)
        first[is_present] = positions[is_present][first_of_number[numbers]]
    return present.copy(data=first.reshape(present.shape))


def distinct_positions(present: xr.DataArray, owned: Owned) -> Array:
    """Return the flat positions of the `present` elements, with only the first of any copies."""
    return np.flatnonzero(first_copies(present, owned).values.ravel() == np.arange(present.size))


def _columns_of(array: xr.DataArray, factors: Collection[str]) -> list[str]:
    """Return the labels that a cell may lack: factors, and whatever else a design table has."""
    return [
        str(name)
        for name, coord in array.coords.variables.items()
        if name not in OWNERS and coord.ndim == 1 and (name in factors or "scenario" in coord.dims)
    ]


class _CellTable:
    """The cells of an array, a row for each, with a number in place of each label.

    Attributes
    ----------
    columns
        The labels that a cell may lack.
    owners
        Those of `OWNERS` that the array has.
    """

    def __init__(self, present: xr.DataArray, columns: list[str]) -> None:
        coords = present.coords.variables
        self.owners = [name for name in OWNERS if name in coords and coords[name].ndim == 1]
        self.columns = columns
        cell_dims = {dim for name in (*self.owners, *self.columns) for dim in coords[name].dims}
        self._cells = present.any([dim for dim in present.dims if dim not in cell_dims])
        self._codes = {name: _codes(self._cells, name) for name in (*self.owners, *self.columns)}
        self.size = self._cells.size
        self.present = self._cells.values.ravel()

    def variable(self, by_row: Array) -> xr.Variable:
        """Undo the flattening of the cells."""
        return xr.Variable(self._cells.dims, by_row.reshape(self._cells.shape))

    def by_owner(self) -> Iterator[tuple[dict[str, Any], Array]]:
        """Yield the labels of each dgp and estimator, and its rows."""
        labels = {name: _flat(self._cells[name].variable, self._cells) for name in self.owners}
        numbers = self._numbers(np.arange(self.size), self.owners)
        for rows in positions_by_key(numbers):
            yield {name: by_row[rows[0]] for name, by_row in labels.items()}, rows

    def numbered(self, contents: Iterable[xr.Variable]) -> Array:
        """Return a number for each row, which rows share if they agree in all the `contents`."""
        columns = [np.zeros((self.size, 1))]
        for variable in contents:
            if variable.size:
                values = broadcast(variable, {**self._cells.sizes, **variable.sizes})
                columns.append(values.reshape(self.size, -1))
        return row_numbers(np.hstack(columns))

    def needed(self, rows: Array, content_numbers: Array, named: set[str]) -> set[str]:
        """Return the `named` columns, and any others that it takes to tell contents apart."""
        needed = set(self.columns)
        # The scenario's own label goes first, so that a factor stands in for it if one can.
        for name in sorted(self.columns, key=lambda name: name == "scenario")[::-1]:
            if name not in named:
                numbers = self._numbers(rows, needed - {name})
                with_contents = _combined([numbers, content_numbers[rows]], len(rows))
                if with_contents.max() == numbers.max():
                    needed.remove(name)
        return needed

    def copies_agree(self, rows: Array, own: Collection[str], name: str) -> Array:
        """Return, for each of `rows`, whether all with its `own` labels agree in one more.

        Copies that are left out have a say only if all of them are.
        """
        numbers, present = self._numbers(rows, own), self.present[rows]
        has_a_say = present | ~np.isin(numbers, numbers[present])
        sets, labels = numbers[has_a_say], self._codes[name][rows][has_a_say]
        any_label = np.zeros(len(rows), labels.dtype)
        any_label[sets] = labels
        return ~np.isin(numbers, sets[labels != any_label[sets]])

    def _numbers(self, rows: Array, names: Iterable[str]) -> Array:
        return _combined([self._codes[name][rows] for name in names], len(rows))


def _matching(by_label: Mapping[str, Any], label: Any) -> Mapping[str, Any]:
    """Return the entry of one label, or all the entries if it has none."""
    return {label: by_label[label]} if label in by_label else by_label


def _flat(variable: xr.Variable, template: xr.DataArray) -> Array:
    return broadcast(variable, template.sizes).ravel()


def _codes(template: xr.DataArray, name: str) -> Array:
    """Return a number for each element's label in one coordinate."""
    coordinate = template.coords.variables[name]
    codes, _ = pd.factorize(coordinate.values, use_na_sentinel=False)
    return _flat(xr.Variable(coordinate.dims, codes), template)


def _combined(keys: Iterable[Array], size: int) -> Array:
    """Number the combinations of some keys from 0, with no gaps. No key may be below -1."""
    combined = np.zeros(size, int)
    for key in keys:
        # Renumbering at each step keeps the product from overflowing.
        combined, _ = pd.factorize(combined * (key.max(initial=0) + 2) + key + 1)
    return combined
