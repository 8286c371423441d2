"""Collects the names, shapes and labels of a study's outputs, and refuses any that clash."""

from __future__ import annotations

import math
from typing import NamedTuple

from simkit._engine.plan.work import Output
from simkit._engine.replicate.returned.columns import check_term_count
from simkit._engine.replicate.returned.positions import LabelPositions
from simkit._engine.store.assembling.dimensions import (
    Dimensions,
    Variable,
    check_labels_overlap,
    dimensions_of,
    dims_of,
    is_sequence,
)
from simkit._engine.store.manifest import Manifest, fixed_values
from simkit._spec.declaring.grid import Label
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.names import level_dimension, name_mistake
from simkit._spec.outputs.volatile import SECONDS, own_seconds_mistake
from simkit._spec.reading.text import check_categories, text_is_mixed

_ALWAYS_NUMBERS = ("se", "lower", "upper", "pvalue")


class _InSeries(NamedTuple):
    """What one output has been like in one series."""

    first: Output
    labels: set[Label]


class Shapes:
    """The outputs that have been seen so far, all of which must fit in one Dataset."""

    def __init__(self, manifest: Manifest) -> None:
        self.label_positions = LabelPositions()
        self._manifest = manifest
        self._exact = manifest["exact"]
        self._taken_names = dict.fromkeys(manifest["about"]["factors"], "a factor")
        for dims in manifest["dims"].values():
            self._taken_names |= dict.fromkeys(dims, "a dimension")
        self._first_of_series: dict[int, tuple[Output, ...]] = {}
        self._in_series: dict[tuple[int, str], _InSeries] = {}
        self._stopping_early: set[str] = set()
        """The outputs whose plain arrays differ in length between replicates of one series."""
        self._accepted: set[tuple[Output, ...]] = set()
        self._variables: dict[str, Variable] = {}
        self._dropped: set[str] = set()
        """Exact values that only the score needs, and that have no one shape."""
        for name in self._exact:
            for output, _ in fixed_values(manifest, name):
                self._add_output(output, 0, "a dgp's exact values", exact=True)

    def is_new(self, series: int, outputs: tuple[Output, ...], replicate: int) -> bool:
        """Note a series' first outputs, and return whether `add` has anything to check.

        It nearly never has, and making a title for each of thousands of series would be slow.
        """
        if not outputs:
            return False
        first = self._first_of_series.setdefault(series, outputs)
        return first != outputs or outputs not in self._accepted

    def add(
        self, series: int, outputs: tuple[Output, ...], replicate: int, title: str, *, exact: bool
    ) -> None:
        """Check what a series returned on a replicate against all that came before."""
        for output in (*self._first_of_series.get(series, ()), *outputs):
            self._compare_in_series(series, output, title)
        for output in outputs:
            self._add_output(output, replicate, title, exact=exact)
        if not exact:
            self._accepted.add(outputs)

    def _compare_in_series(self, series: int, output: Output, title: str) -> None:
        """Note how an output's length or labels differ between the replicates of one series."""
        if not math.prod(output.shape):
            return
        first, labels = self._in_series.setdefault((series, output.name), _InSeries(output, set()))
        if output.labels is None:
            if len({first.shape, output.shape, output.shortest or output.shape}) > 1:
                self._stopping_early.add(output.name)
        elif output.labels != first.labels:
            labels.update(first.labels or (), output.labels)
            if len(labels) > len(output.labels):
                check_term_count(sorted(labels, key=str), f"In {title}, the output {output.name!r}")

    def _add_output(self, output: Output, replicate: int, title: str, *, exact: bool) -> None:
        """Record an output's shape or labels, and refuse it if they do not fit the earlier ones."""
        name = output.name
        self._check_name(name, title, exact=exact)
        variable = self._variables.get(name)
        if variable and not exact and not math.prod(output.shape):
            return  # An empty result lacks every term, and says nothing of the others.
        if variable is None or (not exact and not math.prod(variable.output.shape)):
            variable = Variable(title, output, terms={}, categories=set(), shapes={})
            self._variables[name] = variable
        self._add_categories(variable, output, title, exact=exact)
        first = variable.output
        if output.labels is not None and first.labels is not None:
            variable.terms.update(dict.fromkeys(output.labels))
            return
        shapes = dict.fromkeys([output.shape, output.shortest or output.shape], title)
        is_plain = output.labels is None and first.labels is None
        serves_the_score = exact and self._exact[name]["scored"]
        for shape in shapes:
            if is_plain and (shape == first.shape or self._may_pad(first, shape, exact=exact)):
                variable.shapes.setdefault(shape, title)
            elif serves_the_score:
                self._dropped.add(name)  # Such as the coefficients, when their number is a factor.
            else:
                curve_hint = (
                    " For a curve that stops early, name its dimension, as in "
                    f'dims={{"{name}": ["epoch"]}}, with no labels or with rising numbers.'
                )
                shown = shape if output.labels is None else "labels"
                raise StudyError(
                    f"{name!r} has shape {shown} in {title} (from replicate {replicate} on), but "
                    f"{_shown(first)} in {variable.title}. What is stored must have one shape "
                    "throughout: reduce it with a score, or return pandas Series, which align by "
                    f"label.{'' if exact else curve_hint}"
                )

    def _may_pad(self, first: Output, shape: tuple[int, ...], *, exact: bool) -> bool:
        """Whether a shape differs from an output's first only where arrays can stop early."""
        if exact or len(shape) != len(first.shape):
            return False
        dims = dims_of(first.name, self._variables, self._manifest["dims"])
        return all(
            length == other or is_sequence(dim, self._manifest)
            for dim, length, other in zip(dims, shape, first.shape, strict=True)
        )

    def _add_categories(
        self, variable: Variable, output: Output, title: str, *, exact: bool
    ) -> None:
        """Record a text output's categories, and refuse text where there have to be numbers."""
        name, categories = output.name, output.categories
        if (categories is None) != (variable.output.categories is None):
            with_text, without = (title, variable.title) if categories else (variable.title, title)
            raise text_is_mixed(
                f"The output {name!r}", f"text in {with_text}", f"numbers in {without}"
            )
        if categories is None:
            return
        if exact or name in _ALWAYS_NUMBERS:
            raise StudyError(
                f"In {title}, {name!r} must hold real numbers, not str ({categories[0]!r:.60})."
            )
        variable.categories.update(categories)
        check_categories(variable.categories, f"In {title}, the output {name!r}")

    def _check_name(self, name: str, title: str, *, exact: bool) -> None:
        if not exact and (mistake := name_mistake(name, "output")):
            raise StudyError(f"In {title}, {mistake}")
        if name == SECONDS and self._manifest["about"].get("timed"):
            raise StudyError(own_seconds_mistake(title))
        owner = self._taken_names.get(name)
        if not exact and name in self._exact:
            owner = "a known value"
        if owner:
            raise StudyError(f"In {title}, the output {name!r} has the name of {owner}. Rename it.")

    def numbers_per_replicate(self) -> int:
        """Return how many numbers all the outputs take on one replicate of one cell."""
        return sum(
            len(variable.terms) or math.prod(variable.longest)
            for name, variable in self._variables.items()
            if name not in self._exact
        )

    def dimensions(self, *, is_final: bool = False) -> Dimensions:
        """Return the dimensions of what has been seen. Raise `StudyError` if they conflict.

        It is a mistake if an array is too short on every replicate, or if none has a term of the
        truth. The first few replicates cannot tell, so those are refused only if this `is_final`.
        """
        kept = [name for name in self._variables if name not in self._dropped]
        # The outputs go first, so that terms come in the estimators' order and not the truth's.
        kept.sort(key=lambda name: name in self._exact)
        if is_final and {"estimate", "truth"} <= set(kept):
            check_labels_overlap(self._variables["estimate"], self._variables["truth"])
        may_stop_early = self._stopping_early if is_final else set(kept).difference(self._exact)
        dimensions = dimensions_of(kept, self._variables, self._manifest, may_stop_early)
        self._check_level_dimensions(dimensions, is_final=is_final)
        return dimensions

    def _check_level_dimensions(self, dimensions: Dimensions, *, is_final: bool) -> None:
        """Refuse a name for categories that is taken, and declared ones that seem misplaced."""
        levels = {level_dimension(name): name for name in dimensions.categories}
        for dim, name in levels.items():
            if dim in self._taken_names or dim in self._variables:
                raise StudyError(
                    f"The categories of the text output {name!r} lie along {dim!r}, but that name "
                    "is taken. Rename one of the two."
                )
        unused = self._manifest["coords"].keys() - self._taken_names.keys() - levels.keys()
        # An output that no replicate has had yet may still come, so only near misses are refused.
        for dim in sorted(unused):
            hint = did_you_mean(dim, levels.keys() - self._manifest["coords"].keys())
            if (hint and is_final) or dim in map(level_dimension, self._variables):
                raise StudyError(
                    f"coords labels {dim!r}, which is neither in dims nor the dimension of a text "
                    f"output's categories.{hint}"
                )


def _shown(output: Output) -> object:
    return output.shape if output.labels is None else "labels"
