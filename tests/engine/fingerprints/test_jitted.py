"""A run never uses machine code in which numba has frozen an earlier value of a global."""

import runpy

import numba
import pytest
import toys

import simkit as sk
from simkit._engine.fingerprints import jitted
from simkit._engine.fingerprints.fingerprint import Fingerprint

HELPERS = {
    "jitted": "numba.njit",
    "declared": "numba.njit('int64(float64)')",
    "vectorized": "numba.vectorize",
    "vectorized and declared": "numba.vectorize(['int64(float64)'])",
    "jitable": "numba.extending.register_jitable",
}


def defined(source):
    scope = {"__name__": "__main__", "numba": numba}
    exec(source, scope)
    return scope


def estimates(function, root, **changes):
    parts = {"grid": {}, "dgp": lambda rng: rng.random(), "estimators": {"e": function}}
    study = toys.study(**parts | changes)
    return toys.run(study, root).replicates.estimate


@pytest.mark.parametrize("kind", HELPERS)
def test_an_edit_reaches_a_helper_that_was_called_before_the_first_run(kind, tmp_path):
    scope = defined(
        f"SCALE = 1.5\nhelper = {HELPERS[kind]}(lambda v: SCALE)\n"
        "fit = numba.njit(lambda x: helper(x))"
    )
    assert scope["fit"](0.0) < 2
    for scale in (2.5, 3.5):
        scope["SCALE"] = scale
        expected = int(scale) if "declared" in kind else scale
        assert (estimates(scope["fit"], tmp_path) == expected).all()


def test_a_cache_on_disk_is_not_trusted(tmp_path):
    source = "import numba\n@numba.njit(cache=True)\ndef fit(x): return SCALE"
    script = str(toys.write(tmp_path / "script.py", source))

    def fit_with(scale):
        scope = runpy.run_path(script, {"SCALE": scale}, "__main__")
        scope["fit"].py_func.__globals__.update(scope)
        return scope["fit"]

    assert fit_with(1.0)(0.0) == fit_with(2.0)(0.0) == 1.0
    assert (estimates(fit_with(2.0), tmp_path) == 2.0).all()


def test_a_level_that_would_be_frozen_in_a_global_is_refused(tmp_path):
    scope = defined(
        "LEVEL = 0\nfit = numba.njit(lambda x: LEVEL)\n"
        "def draw(rng, n):\n    global LEVEL\n    LEVEL = n\n    return rng.random()"
    )
    with pytest.raises(sk.StudyError, match="a module's variable"):
        estimates(scope["fit"], tmp_path, dgp=scope["draw"], grid={"n": [3, 4]})


def test_functions_that_differ_only_in_what_they_return_are_not_shared():
    half = defined("def half(x): return x / 2")["half"]
    recipes = [jitted.recipe(numba.njit(f"{kind}(int64)")(half)) for kind in ("int64", "float64")]
    assert [load(*parts)(3) for load, parts in recipes] == [1, 1.5]


def test_each_option_that_may_affect_values_is_part_of_a_version():
    def half(x):
        y = x / 2
        return y + y

    functions = [
        numba.njit(half),
        numba.njit(half, error_model="numpy"),
        numba.njit(half, parallel=True),
        numba.njit(half, boundscheck=True),
        numba.njit(half, locals={"y": numba.float32}),
        numba.njit("float64(float64)")(half),
        numba.njit("int64(float64)")(half),
    ]
    digests = [Fingerprint(function, "half").digest for function in functions]
    assert len(set(digests)) == len(functions)
    assert Fingerprint(numba.njit(half, nogil=True), "half").digest == digests[0]


def test_a_replay_uses_the_value_that_a_global_has_now():
    scope = defined("SCALE = 1.5\nfit = numba.njit(lambda x: SCALE)")
    assert scope["fit"](0.0) == 1.5
    scope["SCALE"] = 2.5
    study = toys.study(grid={}, dgp=lambda rng: rng.random(), estimators={"e": scope["fit"]})
    assert sk.replay(study, replicate=0).outputs["e"]["estimate"] == 2.5
