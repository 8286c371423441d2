"""Names the likely reasons why one process computes other values than another."""

from __future__ import annotations

import ast
import linecache
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.inputs import Input, listing
from simkit._engine.plan.plan import Plan
from simkit._engine.usercode.modules import is_user_module

_MOST_STATEMENTS = 4
_HARMLESS = {"simkit", "builtins", "matplotlib", "seaborn", "logging", "warnings", "sys"}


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
    while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    if not isinstance(node, ast.Name) or node.id not in namespace:
        return None
    value = namespace[node.id]
    module = value.__name__ if isinstance(value, types.ModuleType) else _module_of(value)
    return None if is_user_module(module) else module.partition(".")[0]


def _module_of(value: object) -> str:
    return str(getattr(value, "__module__", None) or type(value).__module__)


def _settings_in(functions: list[types.FunctionType]) -> list[tuple[str, str]]:
    """Return the statements at the top of some files that may change a library, after its name."""
    found = []
    for file, namespace in {f.__code__.co_filename: f.__globals__ for f in functions}.items():
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
        except (SyntaxError, ValueError):
            continue
        for statement in _top_level(tree.body):
            library = _library_changed_by(statement, namespace)
            if library and library not in _HARMLESS:
                place = f"{Path(file).name}, line {statement.lineno}"
                found.append((library, f"{ast.unparse(statement):.80} ({place})"))
    return found


def reached_by(plan: Plan, number: int) -> list[Fingerprint]:
    """Return the fingerprints of all that a series is known to come from."""
    subjects = [plan.versions.fingerprinted[title] for title in plan.wanted[number].titles]
    return [each for subject in subjects for each in subject.reached]


def libraries_set_at_the_top(plan: Plan) -> set[str]:
    """Return the libraries that the top level of the user's files may change."""
    return {library for library, _ in _settings_in(plan.versions.functions)}


def likely_causes(plan: Plan, number: int, differing: list[Input], *, with_settings: bool) -> str:
    """Return some sentences on why a series differs between two processes, and what to do."""
    if differing:
        return f"The two see other contents in {listing(differing)}. Make them the same."
    reached, causes = reached_by(plan, number), []
    if any(each.uses_sets for each in reached):
        causes.append(
            "It uses a set, and a set of strings has another order in each process: sort it."
        )
    if with_settings:
        libraries = {library for each in reached for library in each.libraries}
        # Those on a library that the component uses come first.
        found = sorted(_settings_in(plan.versions.functions), key=lambda s: s[0] not in libraries)
        settings = [statement for _, statement in found[:_MOST_STATEMENTS]]
        such_as = f", such as {'; '.join(settings)}" if settings else ""
        causes.append(
            f"Workers do not run your top-level statements, so a setting made there{such_as} does "
            "not reach them. Make it inside the function that needs it."
        )
    return " ".join(causes)
