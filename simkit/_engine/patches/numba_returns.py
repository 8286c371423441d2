"""Compiles a function that ends with ``return {"estimate": ...}`` so that it returns a tuple.

numba takes seconds to compile a dict, and longer to build one than to compute a small replicate.
It also converts the values to one type. A tuple of the same values has none of those costs.
"""

from collections import Counter
from typing import Any, NamedTuple

import numba
from numba.core import compiler, compiler_machinery, errors, ir, ir_utils, untyped_passes

from simkit._engine.patches.numba_internals import ValuesOnly, has_fixed_signatures


class _ReturnedDict(NamedTuple):
    statement: Any
    """The one that builds it."""
    keys: tuple[str, ...]


def values_only(function: Any) -> ValuesOnly | None:
    """Return a twin of a numba function, if all that it returns are dicts of the same keys."""
    if has_fixed_signatures(function):
        return None
    try:
        returned = _returned_dicts(compiler.run_frontend(function.py_func))
    except (errors.NumbaError, errors.UnsupportedBytecodeError):  # A call of it will say why.
        return None
    if not returned:
        return None
    compile_lazily = numba.jit(
        pipeline_class=_ReturningTuples, locals=function.locals, **function.targetoptions
    )
    return ValuesOnly(compile_lazily(function.py_func), returned[0].keys)


def _returned_dicts(code: Any) -> list[_ReturnedDict]:
    """Return the dict of each return statement, or none unless all are plain and alike."""
    statements = [statement for block in code.blocks.values() for statement in block.body]
    assignments = {s.target.name: s for s in statements if isinstance(s, ir.Assign)}
    mentions = Counter(
        variable.name for s in statements if not isinstance(s, ir.Del) for variable in s.list_vars()
    )

    def origin(variable: Any) -> Any:
        """Return the statement that made a value, or None if the value has any other use."""
        if mentions[variable.name] != 2:  # Once where it is assigned, and once where it is used.
            return None
        statement = assignments[variable.name]
        if isinstance(statement.value, ir.Var):
            return origin(statement.value)
        return origin(statement.value.value) if _is_a(statement, "cast") else statement

    returned = []
    for statement in (origin(s.value) for s in statements if isinstance(s, ir.Return)):
        if statement is None or not _is_a(statement, "build_map") or not statement.value.items:
            return []
        keys = [ir_utils.guard(ir_utils.find_const, code, key) for key, _ in statement.value.items]
        if not all(isinstance(key, str) for key in keys):
            return []
        returned.append(_ReturnedDict(statement, tuple(keys)))
    return returned if len({each.keys for each in returned}) == 1 else []


def _is_a(assignment: Any, operation: str) -> bool:
    return isinstance(assignment.value, ir.Expr) and assignment.value.op == operation


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _DictsToTuples(compiler_machinery.FunctionPass):  # type: ignore[misc]
    _name = "simkit_dicts_to_tuples"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        """Rewrite a function's code, and tell numba that it has changed."""
        returned = _returned_dicts(state.func_ir)
        # numba starts again, on the rewritten code, once it has lifted out an objmode block.
        assert returned or state.lifted, "values_only found them in the same code."
        for statement, _ in returned:
            values = [value for _key, value in statement.value.items]
            statement.value = ir.Expr.build_tuple(values, statement.loc)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


class _ReturningTuples(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_DictsToTuples, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]
