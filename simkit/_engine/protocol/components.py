"""Describes each component of a study: its name, docstring, fixed parameters and source."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from simkit._engine.protocol.definitions import Definitions
from simkit._engine.protocol.layers import (
    Unwrapped,
    is_built_in,
    is_users_class,
    is_users_function,
    unwrap,
)
from simkit._engine.protocol.spelling import Speller, attributes_of
from simkit._engine.usercode.functions import captured_by
from simkit._spec.annotations import signature_of
from simkit._spec.binding import parameters_of, settings_of
from simkit._spec.declaring.declaration import Declaration
from simkit._spec.declaring.settings import settings_left_alone
from simkit._spec.declaring.simulated import Simulated
from simkit._spec.describing.docstrings import docstring_of, summary_of
from simkit._spec.describing.protocol import Described, Part, Protocol
from simkit._spec.marks import marks_of
from simkit._spec.paths import without_local_paths

_MOST_OF_A_PART = 200
_SUPPLIED_BY_SIMKIT = ("rng", "size", "setup", "data", "dgp", "estimator", "output")


class _Entry(NamedTuple):
    """A component, and its place in the study."""

    part: Part
    component: Any
    label: str = ""
    owner: str = ""


def protocol_of(study: Declaration) -> Protocol:
    """Describe a study's components as they are at this moment. None of them is called."""
    definitions = Definitions()
    components = []
    counts: Counter[Part] = Counter()
    for entry in _entries(study):
        counts[entry.part] += 1
        if counts[entry.part] <= _MOST_OF_A_PART:
            components.append(_describe(entry, study, definitions))
    return Protocol(
        components=components,
        definitions=definitions.listed,
        imports=sorted(definitions.imports, key=lambda line: (line.startswith("from"), line)),
        omitted=counts.total() - len(components),
    )


def _entries(study: Declaration) -> Iterator[_Entry]:
    """Yield all that a study declares but its figures, which have no bearing on the numbers."""
    for label, dgp in study.dgps.items():
        yield _Entry("dgp", dgp.draw, label)
        if dgp.setup is not None:
            yield _Entry("setup", dgp.setup, owner=label)
        yield from (_Entry("exact", value, name, label) for name, value in dgp.exact.items())
    for name, factor in study.design.factors.items():
        if factor.of_objects:
            for level, value in zip(factor.labels, factor.values, strict=True):
                yield _Entry("level", value, str(level), name)
    by_label: dict[Part, Any] = {
        "step": study.steps,
        "estimator": study.estimators,
        "metric": study.metrics,
        "derived": study.derived,
    }
    for part, functions in by_label.items():
        yield from (_Entry(part, function, label) for label, function in (functions or {}).items())
    lone: dict[Part, Any] = {
        "where": study.where,
        "score": study.score,
        "transform": study.transform,
    }
    yield from (_Entry(part, function) for part, function in lone.items() if function is not None)
    for claim in study.claims:
        yield _Entry("claim", claim.left, "left", claim.name)
        if claim.contrast != "change":
            yield _Entry("claim", claim.right, "right", claim.name)


def _describe(entry: _Entry, study: Declaration, definitions: Definitions) -> Described:
    component, speller = entry.component, Speller()
    described = Described(
        part=entry.part,
        label=entry.label,
        owner=entry.owner,
        name="",
        is_function=False,
        is_built_in=False,
        docstring="",
        factors=[],
        fixed={},
        defaults={},
        definitions=[],
    )
    if isinstance(component, Simulated):
        described["repeats"] = int(component.repeats)
        component = component.function
    if callable(component) and not (entry.part == "level" and _is_plain_object(component)):
        # A level is called by another component, so the study's factors do not reach it.
        factors = [] if entry.part == "level" else _factors_of(component, study)
        supplied = {*factors, *_SUPPLIED_BY_SIMKIT, *(study.steps or ())}
        described["factors"] = factors
        _describe_function(described, component, supplied, speller)
    else:
        described["name"] = speller.spell(component)
    described["definitions"] = definitions.reached_from(speller.code)
    return described


def _is_plain_object(level: Any) -> bool:
    """Whether a callable is better shown as a value, as a library's model or distribution is."""
    core = unwrap(level).core
    return not hasattr(core, "__name__") and not is_users_class(type(core))


def _factors_of(function: Callable[..., Any], study: Declaration) -> list[str]:
    named = {*parameters_of(function).names, *settings_of(function)}
    named -= settings_left_alone(study, function)
    return [factor for factor in study.design.factors if factor in named]


def _describe_function(
    described: Described, function: Callable[..., Any], supplied: Collection[str], speller: Speller
) -> None:
    """Fill in a function's name, docstring and parameters."""
    unwrapped = unwrap(function)
    core = unwrapped.core
    described["is_function"] = True
    described["is_built_in"] = is_built_in(core)
    if is_built_in(core) and described["part"] in ("exact", "setup") and _is_private(core):
        return  # The built-in dgp's own docstring and options say what this is.
    if is_users_class(type(core)):
        speller.code.append(type(core))
        described["name"] = type(core).__name__
    else:
        described["name"] = speller.spell(core)
    speller.code += unwrapped.decorators
    described["docstring"] = without_local_paths(_docstring(core))
    fixed = _fixed_arguments(unwrapped)
    described["fixed"] = {name: speller.spell(value, name) for name, value in fixed.items()}
    described["defaults"] = {
        name: speller.spell(default, name)
        for name, default in _defaults(function, core).items()
        if name not in supplied and name not in fixed
    }
    if (version := marks_of(function).pinned) is not None:
        described["pinned"] = version


def _is_private(built_in: Any) -> bool:
    return str(built_in.__module__).startswith("simkit.dgps._")


def _docstring(core: Any) -> str:
    """Return what a function says of itself. Of a library's, the first paragraph is enough."""
    if is_users_class(type(core)):
        return summary_of(docstring_of(type(core)) or docstring_of(core.__call__))
    if is_built_in(core) or _is_users(core):
        return summary_of(docstring_of(core))
    return docstring_of(core).partition("\n\n")[0]


def _fixed_arguments(unwrapped: Unwrapped) -> dict[str, Any]:
    """Return what partials, a closure or a callable object hold, by name."""
    core = unwrapped.core
    held = {}
    if is_users_function(core):
        held = captured_by(core)
    elif is_users_class(type(core)):
        held = attributes_of(core)
    names = [parameter.name for parameter in _parameters(core)]
    for position, value in enumerate(unwrapped.positional):
        held[names[position] if position < len(names) else f"argument {position + 1}"] = value
    return held | unwrapped.keywords


def _defaults(function: Callable[..., Any], core: Any) -> dict[str, Any]:
    """Return the defaults that say something. A built-in's are limited to its public options."""
    defaults = {
        parameter.name: parameter.default
        for parameter in _parameters(function)
        if parameter.default is not parameter.empty and parameter.default is not None
    }
    if is_built_in(core) and core.__module__.startswith("simkit.dgps"):
        options = {parameter.name for parameter in _parameters(core)}
        return {name: default for name, default in defaults.items() if name in options}
    is_from_a_library = not (is_built_in(core) or _is_users(core))
    return {} if is_from_a_library else defaults


def _is_users(core: Any) -> bool:
    plain = getattr(core, "__func__", core)
    return is_users_function(plain) or is_users_class(plain) or is_users_class(type(core))


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(signature_of(function).parameters.values())
    except (ValueError, TypeError):  # Some compiled functions have no signature.
        return []
