import io
import pickle

import numba
import numba.extending

from simkit._engine.patches import numba_internals


def double(x):
    return 2 * x


def test_jitted_and_vectorized_functions_give_up_their_python_function():
    jitted, vectorized = numba.njit(double), numba.vectorize(double)
    for function in (jitted, vectorized):
        assert numba_internals.is_numba_object(function)
        assert numba_internals.dispatcher_of(function).py_func is double
    assert numba_internals.dispatcher_of(numba.float64) is None
    assert numba_internals.is_jitted(jitted)
    assert not numba_internals.is_jitted(vectorized)


def test_declared_signatures_are_told_from_those_of_calls():
    lazy = numba.njit(double)
    lazy(1.0)
    assert not numba_internals.has_fixed_signatures(lazy)
    assert numba_internals.has_fixed_signatures(numba.njit("float64(float64)")(double))


def test_an_overload_is_found_with_its_options():
    def plain(x): ...

    def implementation(x): ...

    assert numba_internals.overloads_of(plain) == []
    numba.extending.overload(plain, jit_options={"fastmath": True}, strict=False)(implementation)
    (overload,) = numba_internals.overloads_of(plain)
    assert overload.implementation is implementation
    assert overload.options["jit_options"]["fastmath"] is True
    assert overload.options["strict"] is False


def test_the_function_within_a_vectorized_one_reaches_the_outer_pickler():
    met = []

    class Pickler(pickle.Pickler):
        def reducer_override(self, value):
            if value is double:
                met.append(value)
                return int, ()
            if numba_internals.is_pickling_wrapper(value):
                return numba_internals.plain_recipe(value)
            return NotImplemented

    Pickler(io.BytesIO()).dump(numba.vectorize(double))
    assert met == [double]
