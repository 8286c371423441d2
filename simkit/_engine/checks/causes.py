"""Names the likely reasons why a replicate comes out differently, for the message of a refusal."""

from __future__ import annotations

import ast
import linecache
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.inputs import Input, listing
from simkit._engine.plan.plan import Plan
from simkit._engine.usercode.modules import is_user_module
from simkit._spec.errors import StudyError

KEEPS_STATE = (
    "It or its dgp keeps something from one call to the next, such as an attribute that is set on "
    "first use, a cache, a warm start or a module's variable. Make that anew in each call, or in "
    "sk.DGP(..., setup=...)."
)
_STRAY_RANDOMNESS = (
    "np.random.default_rng() without a seed",
    "numba's or torch's own generator",
    "the clock",
)
_MOST_SETTINGS_SHOWN = 4
_CANNOT_CHANGE_RESULTS = {
    "simkit",
    "builtins",
    "matplotlib",
    "seaborn",
    "logging",
    "warnings",
    "sys",
}


def not_reproducible(plan: Plan, number: int, replicate: int, explanation: str) -> StudyError:
    """Return the refusal of a series that gave two results for one replicate."""
    title = plan.title_with_levels(number)
    return StudyError(f"Replicate {replicate} of {title} is not reproducible: {explanation}")


def on_two_runs(difference: str, other_causes: Sequence[str] = ()) -> str:
    """Explain a difference between two calls that were made in the same way."""
    *causes, last_cause = *_STRAY_RANDOMNESS, *other_causes
    return (
        f"on two runs, {difference}. Draw only from the 'rng' parameter. The usual causes are "
        f"{', '.join(causes)}, and {last_cause}."
    )


def between_processes(
    plan: Plan, number: int, differing_inputs: list[Input], *, mention_settings: bool
) -> str:
    """Return sentences on why a series differs between two processes, or "" if nothing is known."""
    if differing_inputs:
        return f"The two see other contents in {listing(differing_inputs)}. Make them the same."
    fingerprints = fingerprints_behind(plan, number)
    causes = []
    if any(fingerprint.uses_sets for fingerprint in fingerprints):
        causes.append(
            "It uses a set, and a set of strings has another order in each process: sort it."
        )
    if mention_settings:
        used = {library for fingerprint in fingerprints for library in fingerprint.libraries}
        # The likeliest are the settings of a library that the component uses, so they come first.
        settings = sorted(top_level_settings(plan), key=lambda s: s.library not in used)
        shown = [setting.statement for setting in settings[:_MOST_SETTINGS_SHOWN]]
        such_as = f", such as {'; '.join(shown)}" if shown else ""
        causes.append(
            f"Workers do not run your top-level statements, so a setting made there{such_as} does "
            "not reach them. Make it inside the function that needs it."
        )
    return " ".join(causes)


def fingerprints_behind(plan: Plan, number: int) -> list[Fingerprint]:
    """Return the fingerprints of all that a series is known to come from."""
    subjects = [plan.versions.fingerprinted[title] for title in plan.wanted[number].titles]
    return [fingerprint for subject in subjects for fingerprint in subject.reached]


class Setting(NamedTuple):
    """A statement at the top level of a user's file that may change how a library behaves."""

    library: str
    statement: str
    """Its text, with its file and line."""


def top_level_settings(plan: Plan) -> list[Setting]:
    """Return the settings in the files that a plan's functions come from."""
    namespaces = {f.__code__.co_filename: f.__globals__ for f in plan.versions.functions}
    settings = []
    for file, namespace in namespaces.items():
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
        except (SyntaxError, ValueError):
            continue
        for statement in _top_level(tree.body):
            library = _library_changed_by(statement, namespace)
            if library and library not in _CANNOT_CHANGE_RESULTS:
                place = f"{Path(file).name}, line {statement.lineno}"
                settings.append(Setting(library, f"{ast.unparse(statement):.80} ({place})"))
    return settings


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If | ast.With | ast.Try):
            yield from _top_level(statement.body)
        else:
            yield statement


def _library_changed_by(statement: ast.stmt, namespace: dict[str, Any]) -> str | None:
    """Return the library that a statement calls for its effect, or whose attribute it sets."""
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        node: ast.expr = statement.value
    elif isinstance(statement, ast.Assign) and not isinstance(statement.targets[0], ast.Name):
        node = statement.targets[0]
    else:
        return None
    # Go down to the name that the expression begins with: `torch` in `torch.backends.x = 1`.
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    if not isinstance(node, ast.Name) or node.id not in namespace:
        return None
    module = _module_of(namespace[node.id])
    if is_user_module(module):
        return None
    library, _, _ = module.partition(".")
    return library


def _module_of(value: object) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", None) or type(value).__module__)
