"""Checks that what a dgp lists in ``common`` are factors on which its data depend."""

from collections.abc import Collection, Iterator

from simkit._spec import roles
from simkit._spec.declaring.declaration import Declaration
from simkit._spec.declaring.dgp import DGP
from simkit._spec.decorators import name_of
from simkit._spec.errors import did_you_mean


def mistakes_in_common_factors(study: Declaration) -> Iterator[str]:
    """Yield the mistakes in each dgp's ``common``."""
    factors = study.design.factors
    for label, dgp in study.dgps.items():
        title = f"dgp {label or name_of(dgp.draw)!r}"
        if not isinstance(dgp.common, tuple) or not all(isinstance(n, str) for n in dgp.common):
            yield (
                f'common, in {title}, must list names of factors, as in common=["effect"], '
                f"but is {dgp.common!r:.80}."
            )
        elif dgp.common and callable(dgp.draw):
            own = [name for name in factors if name in _parameters_of_the_data(dgp)]
            for name in dict.fromkeys(dgp.common):
                if name not in own:
                    yield f"common, in {title}, lists {name!r}, {_why_not(name, own, factors)}"


def _parameters_of_the_data(dgp: DGP) -> tuple[str, ...]:
    of_setup = roles.SETUP.parameters(dgp.setup).names if callable(dgp.setup) else ()
    return *roles.DRAW.parameters(dgp.draw).names, *of_setup


def _why_not(name: str, own: list[str], of_study: Collection[str]) -> str:
    """Say why a name is not among a dgp's `own` factors, and what to do."""
    if name in of_study:
        return (
            "which is no factor of that dgp or its setup. Its levels see the same data already, "
            "so leave it out."
        )
    listing = f"That dgp's factors: {', '.join(own)}." if own else "That dgp has no factors."
    return f"which is no factor of the study.{did_you_mean(name, own)} {listing}"
