"""The names, shapes and labels of a study's outputs, and the dimensions that they become."""

from __future__ import annotations

import math
from typing import NamedTuple

from simkit._engine.plan.work import Output
from simkit._engine.replicate.pieces import check_alike
from simkit._engine.store.manifest import Manifest, fixed_values
from simkit._spec.errors import StudyError
from simkit._spec.grid import Label, labels_of
from simkit._spec.names import MEANINGFUL_OUTPUTS, name_mistake


class Axes(NamedTuple):
    """The dimensions of one variable, beyond the cell's and the replicate's."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]


class Shapes:
    """Collects outputs as they arrive, and refuses any that cannot share one Dataset."""

    def __init__(self, manifest: Manifest) -> None:
        self._dims: dict[str, list[str]] = manifest["dims"]
        self._coords: dict[str, list[Label]] = manifest["coords"]
        self._taken = dict.fromkeys(manifest["about"]["factors"], "a factor")
        self._taken |= {dim: "a dimension" for dims in self._dims.values() for dim in dims}
        self._exact = manifest["exact"]
        self._series: dict[int, tuple[int, tuple[Output, ...]]] = {}
        self._checked: set[tuple[Output, ...]] = set()
        self._first: dict[str, tuple[str, Output]] = {}
        self._terms: dict[str, dict[Label, None]] = {}
        self._left_out: set[str] = set()
        for name in self._exact:
            for output, _ in fixed_values(manifest, name):
                self.add(-1, (output,), 0, "a dgp's exact values", exact=True)

    def is_new(self, series: int, outputs: tuple[Output, ...], replicate: int) -> bool:
        """Return whether `add` has anything to check: naming every series would be slow."""
        first = self._series.setdefault(series, (replicate, outputs))[1] if outputs else outputs
        return bool(outputs) and (first != outputs or outputs not in self._checked)

    def add(
        self, series: int, outputs: tuple[Output, ...], replicate: int, title: str, *, exact: bool
    ) -> None:
        """Check what a series returned on a replicate against all that came before."""
        check_alike(title, self._series.get(series, (replicate, outputs)), (replicate, outputs))
        for output in outputs:
            name = output.name
            if not exact and (mistake := name_mistake(name, "output")):
                raise StudyError(f"In {title}, {mistake}")
            taken = "a known value" if name in self._exact and not exact else self._taken.get(name)
            if taken:
                raise StudyError(
                    f"In {title}, the output {name!r} has the name of {taken}. Rename it."
                )
            other_title, other = self._first.setdefault(name, (title, output))
            if output.labels is not None and other.labels is not None:
                self._terms.setdefault(name, {}).update(dict.fromkeys(output.labels))
            elif output.shape != other.shape or output.labels != other.labels:
                if exact and self._exact[name]["scored"]:
                    self._left_out.add(name)  # Such as true coefficients, when p is a factor.
                    continue
                found, before = (o.shape if o.labels is None else "labels" for o in (output, other))
                raise StudyError(
                    f"{name!r} has shape {found} in {title} (replicate {replicate}), but {before} "
                    f"in {other_title}. What is stored must have one shape throughout: reduce it "
                    "with a score, or return pandas Series, which align by label."
                )
        if not exact:
            self._checked.add(outputs)

    def numbers(self) -> int:
        """Return how many numbers all the outputs take on one replicate."""
        return sum(
            len(self._terms.get(name, ())) or math.prod(output.shape)
            for name, (_, output) in self._first.items()
            if name not in self._exact
        )

    def _dims_of(self, name: str) -> tuple[str, ...]:
        output = self._first[name][1]
        # An estimate, its interval and its truth are about the same things.
        aim = (
            "estimate"
            if "estimate" in self._first or "prediction" not in self._first
            else "prediction"
        )
        family = [aim, "truth", *(MEANINGFUL_OUTPUTS[1:-1] if aim == "estimate" else ())]
        declared = self._dims.get(name)
        if declared is not None and len(declared) != len(output.shape):
            raise StudyError(
                f"dims gives {name!r} the dimensions {declared}, but it has shape {output.shape}."
            )
        for relative in (name, *(family if name in family else ())):
            if len(self._dims.get(relative, "")) == len(output.shape) > 0:
                return tuple(self._dims[relative])
        if output.labels is not None:
            return ("term",)
        if name in family and len(output.shape) == 1 and any(r in self._terms for r in family):
            return ("term",)
        return tuple(f"{aim if name in family else name}_dim_{i}" for i in range(len(output.shape)))

    def resolve(self) -> tuple[dict[str, Axes], dict[str, list[Label]]]:
        """Return each variable's axes, and the labels along each of those."""
        # Outputs first, so that terms come in the estimators' order.
        kept = sorted(
            (n for n in self._first if n not in self._left_out), key=self._exact.__contains__
        )
        dims = {name: self._dims_of(name) for name in kept}
        terms: dict[str, dict[Label, None]] = {}
        for name in filter(self._terms.__contains__, kept):
            dim = dims[name][0]
            terms.setdefault(dim, dict.fromkeys(self._coords.get(dim, ()))).update(
                self._terms[name]
            )
        # One index may be all numbers and another not, which makes 0 and "0" one term.
        coords = self._coords | {
            d: list(dict.fromkeys(labels_of([*ts]))) for d, ts in terms.items()
        }
        estimated, true = ({*map(str, self._terms.get(name, ()))} for name in ("estimate", "truth"))
        if "truth" in dims and estimated and true and estimated.isdisjoint(true):
            raise StudyError(
                f"the truth has the labels {sorted(true)}, and the estimates {sorted(estimated)}. "
                "They are compared by label, so they must share some."
            )
        axes = {}
        for name in kept:
            title, output = self._first[name]
            shape = output.shape if output.labels is None else (len(coords[dims[name][0]]),)
            for dim, length in zip(dims[name], shape, strict=True):
                if len(coords.setdefault(dim, list(range(length)))) != length:
                    raise StudyError(
                        f"{name!r} has length {length} along {dim!r} in {title}, but that "
                        f"dimension has {len(coords[dim])} labels."
                    )
                if output.labels is None and dim in terms and dim not in self._coords:
                    raise StudyError(
                        f"{name!r} has no labels in {title}, but what it is compared with is a "
                        "pandas Series. Make it one too, so that the two align by label."
                    )
            axes[name] = Axes(dims[name], shape)
        used = {dim for found in dims.values() for dim in found}
        return axes, {dim: labels for dim, labels in coords.items() if dim in used}
