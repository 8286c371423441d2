"""What a function's code says, without its layout, comments, docstring or name."""

from __future__ import annotations
import __future__

import ast
import dis
import functools
import linecache
import re
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_IGNORED_FIELDS = {"annotation", "returns", "type_comment", "type_params", "kind"}
_VARIABLE_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FROM_DICT_OR_GLOBALS"}
_VARIABLE_STORES = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF"}


class Reach(NamedTuple):
    """The names through which a function reaches outside itself."""

    paths: frozenset[tuple[str, ...]]
    """Each global or free variable, with the attributes that are read straight off it."""
    imports: frozenset[tuple[str, int, tuple[str, ...]]]
    """Each import in its body: the module, the dots before it, and the names taken from it."""
    words: frozenset[str]
    """Every variable, attribute and keyword argument that it mentions."""
    texts: frozenset[str]
    assigned: frozenset[str]
    """The global and free variables that it sets."""
    builds_sets: bool
    """Whether it makes a set, other than to test what is in it."""


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=4096)
def reach_of(function_code: CodeType) -> Reach:
    """Read a function's bytecode, and that of the functions within it."""
    paths, imports = set(), set()
    words: set[str] = set()
    texts: set[str] = set()
    assigned, builds_sets = set(), False
    for code in _nested(function_code):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        words.update(code.co_names)
        words.update(w for c in code.co_consts if isinstance(c, tuple) for w in c if type(w) is str)
        texts.update(constant for constant in code.co_consts if type(constant) is str)
        for at, step in enumerate(steps):
            is_outside = "DEREF" not in step.opname or step.argval in function_code.co_freevars
            if step.opname == "BUILD_SET" or type(step.argval) is frozenset:
                builds_sets |= steps[at + 1].opname != "CONTAINS_OP"
            elif step.opname in _VARIABLE_STORES and is_outside:
                assigned.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                imports.add((step.argval, steps[at - 2].argval, steps[at - 1].argval or ()))
            elif step.opname in _VARIABLE_LOADS and is_outside:
                path = [step.argval]
                while steps[at + len(path)].opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    path.append(steps[at + len(path)].argval)
                paths.add(tuple(path))
    builds_sets |= not {("set",), ("frozenset",)}.isdisjoint(paths)
    return Reach(
        frozenset(paths),
        frozenset(imports),
        frozenset(words),
        frozenset(texts),
        frozenset(assigned),
        builds_sets,
    )


def names_in_formulas(values: Iterable[object]) -> set[str]:
    """Return the variables that model formulas and pandas queries among `values` may look up."""
    formulas = (text for text in values if type(text) is str and ("~" in text or "@" in text))
    # A bare name in a formula is a column. One that is called, or is within a call, may not be.
    parts = (part for text in formulas for part in re.findall(r"@\w+|[\w.]*\(.*\)", text[:2000]))
    return {name for part in parts for name in re.findall(r"(?<![\w.])[^\W\d]\w*", part)}


def _normal(node: Any) -> Any:
    """Return a tree as nested lists. Leaving out empty fields keeps it stable across Pythons."""
    if isinstance(node, list):
        return [
            _normal(item)
            for item in node
            if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))
        ]
    if isinstance(node, ast.AnnAssign) and node.value:
        return _normal(ast.Assign([node.target], node.value))
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [
        (name, _normal(value))
        for name, value in sorted(ast.iter_fields(node), key=lambda field: field[0])
        if name not in _IGNORED_FIELDS and value is not None and value != []
    ]
    return [type(node).__name__, fields]


@functools.lru_cache(maxsize=64)
def _parse(text: str, flags: int) -> tuple[frozenset[CodeType], list[_Definition]]:
    """Return the code objects that a source text compiles to, and its function definitions."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
            # A notebook compiles each statement alone, which can give other bytecode.
            units = [tree, *(ast.Module([statement], []) for statement in tree.body)]
            compiled = [compile(unit, "", "exec", flags, dont_inherit=True) for unit in units]
        except (SyntaxError, ValueError):
            return frozenset(), []
    codes = frozenset(code for unit in compiled for code in _nested(unit))
    return codes, [node for node in ast.walk(tree) if isinstance(node, _Definition)]


def _definition(code: CodeType) -> _Definition | None:
    """Find a function's source, provided that it still compiles to the code that was loaded."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    codes, definitions = _parse("".join(linecache.getlines(code.co_filename)), flags)
    if code not in codes:
        linecache.checkcache(code.co_filename)
        codes, definitions = _parse("".join(linecache.getlines(code.co_filename)), flags)
    if code not in codes:
        return None
    spans = [
        ((line, column), (end_line, end_column))
        for step in dis.get_instructions(code)
        if step.positions and not step.opname.startswith("RETURN")
        for line, end_line, column, end_column in [step.positions]
        if end_column
    ]
    matches = []
    for node in definitions:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        if first != code.co_firstlineno or getattr(node, "name", "<lambda>") != code.co_name:
            continue
        # Several lambdas can share a line: this one's body holds all its instructions.
        if isinstance(node, ast.Lambda):
            body = node.body
            start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
            if not all(start <= first and last <= end for first, last in spans):
                continue
        matches.append(node)
    return matches[-1] if len(matches) == 1 or (matches and spans) else None


def _bytecode(code: Any) -> Any:
    if isinstance(code, CodeType):
        shape = (code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_freevars)
        return [
            code.co_code,
            code.co_names,
            code.co_exceptiontable,
            shape,
            _bytecode(code.co_consts),
        ]
    if isinstance(code, frozenset):
        return ["frozenset", sorted(map(repr, code))]
    return [_bytecode(item) for item in code] if isinstance(code, tuple) else repr(code)


def meaning_of_source(source: bytes) -> str:
    """Return a whole file's code as text, without its layout, comments or docstrings."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return repr(_normal(ast.parse(source)))
        except (SyntaxError, ValueError):
            return repr(source)


def meaning_of(code: CodeType) -> str:
    """Return a function's parameters and body as text. Without its source, its bytecode serves."""
    node = _definition(code)
    if node is None:
        return repr(_bytecode(code))
    given = node.args  # Defaults and decorators count by their values, not by their text.
    parameters = [given.posonlyargs, given.args, given.vararg, given.kwonlyargs, given.kwarg]
    return repr(_normal([*parameters, node.body]))
