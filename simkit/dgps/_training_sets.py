"""Any number of independent training sets from one problem, with the same test points."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from simkit._spec.binding import parameters_of
from simkit._spec.declaring.dgp import DGP
from simkit._spec.describing.makers import current_call, made_by
from simkit._spec.marks import add_marks, marks_of
from simkit._spec.train_test import TrainTest
from simkit.estimators._checks import whole
from simkit.estimators._wrappers.wrapping import each_array, free_parameters, trained_on


@dataclasses.dataclass(frozen=True)
class TrainingSets:
    """The data of one replicate: an endless row of independent data sets.

    Only the first is drawn at once, so an estimator pays for no more than it takes.
    """

    first: Any
    """The first data set. The others have its test points."""
    seed: int
    draw: Callable[[np.random.Generator], Any] = dataclasses.field(repr=False, compare=False)

    def take(self, count: int) -> list[Any]:
        """Return the first `count` data sets, which are the same on every call."""
        rng = np.random.default_rng(self.seed)
        others = [self.draw(rng) for _ in range(whole(count, "count") - 1)]
        if isinstance(self.first, TrainTest):
            others = [trained_on(self.first, other.X, other.y) for other in others]
        return [copy.deepcopy(self.first), *others]


def _draw_one(draw: Callable[..., Any], arguments: dict[str, Any], rng: np.random.Generator) -> Any:
    return draw(rng=rng, **arguments)


def _draw_block_of_one(
    draw: Callable[..., Any], arguments: dict[str, Any], rng: np.random.Generator
) -> Any:
    return each_array(draw(rng=rng, size=1, **arguments), lambda block: block[0])


def _require_independent_draws(dgp: DGP) -> None:
    """Refuse a dgp whose data sets could not be repeated, or would not share their exact values."""
    if not callable(dgp.draw):
        raise TypeError(f"dgp must be one sk.DGP or function, not {dgp.draw!r}.")
    if "rng" not in parameters_of(dgp.draw).names:
        raise TypeError("training_sets needs a dgp that draws from 'rng'. Give it that parameter.")
    for name, value in dgp.exact.items():
        if callable(value) and "data" in parameters_of(value).names:
            raise ValueError(
                f"The exact value {name!r} names 'data', so it would differ among the training "
                "sets. Leave it out, or make it a function of factors and 'setup'."
            )


def training_sets(dgp: DGP | Callable[..., Any]) -> DGP:
    """As many independent data sets from `dgp` as an estimator asks for.

    ``data.take(count)`` is a list of that many, and ``data.first`` is the first of them. Each
    `sk.TrainTest` among them has the test points of the first. Every estimator gets the same sets,
    and a longer list begins with a shorter one.

    Parameters
    ----------
    dgp : DGP or callable
        Its factors, setup, truth and known values are kept.

    Examples
    --------
    >>> import numpy as np, simkit as sk
    >>> dgp = sk.dgps.training_sets(sk.dgps.friedman1())
    >>> one, two = dgp.draw(np.random.default_rng(1), n=50).take(2)
    >>> np.array_equal(one.X, two.X), np.array_equal(one.X_test, two.X_test)
    (False, True)
    """
    call = current_call()
    inner = dgp if isinstance(dgp, DGP) else DGP(dgp)
    _require_independent_draws(inner)
    draw = inner.draw

    def draw_sets(rng: np.random.Generator, **arguments: Any) -> TrainingSets:
        way = _draw_block_of_one if marks_of(draw).batched else _draw_one
        draw_one = functools.partial(way, draw, arguments)
        return TrainingSets(draw_one(rng), seed=int(rng.integers(2**63)), draw=draw_one)

    passed_on = free_parameters(draw, data_first=False)
    if marks_of(draw).batched:
        passed_on = [parameter for parameter in passed_on if parameter.name != "size"]
    stream = inspect.signature(draw_sets).parameters["rng"]
    vars(draw_sets)["__signature__"] = inspect.Signature([stream, *passed_on])
    add_marks(draw_sets, reads=marks_of(draw).reads)
    return dataclasses.replace(inner, draw=made_by(call, draw_sets))
