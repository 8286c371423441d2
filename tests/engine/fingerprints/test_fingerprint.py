import functools
import linecache
import subprocess
import sys
import textwrap

import pytest
import toys
from scipy import stats

import simkit as sk
from simkit._engine.fingerprints.fingerprint import Fingerprint

SOURCE = textwrap.dedent("""
    import dataclasses, enum, functools, logging, re, threading, typing
    import numba, numpy as np, pandas as pd
    from scipy import stats
    from scipy.special import expit as link
    from sklearn.tree import DecisionTreeRegressor
    import simkit as sk

    SCALE = 2
    UNUSED = 1
    NAMES = {"a", "b", "c"}
    LAW = stats.gamma(3)
    TABLE = pd.DataFrame({"x": [1.5, 2.5], "g": pd.Categorical(["u", "v"]), "s": ["p", "q"]})
    TREE = DecisionTreeRegressor(random_state=0).fit([[0], [1]], [0, 7])
    WEIGHTS = np.array([0.25, 0.75])
    LOG, LOCK, PATTERN = logging.getLogger("study"), threading.Lock(), re.compile("a+")
    left, right = (lambda x: x + 11), (lambda x: x + 12)

    class Side(enum.Enum):
        UP = 13

    class Pair(typing.NamedTuple):
        first: int = 14

    @dataclasses.dataclass
    class Model:
        power: int
        def fit(self, x):
            return x ** self.power + self.offset
        @property
        def offset(self):
            return 15

    @numba.njit
    def compiled(x):
        return x * 16

    @functools.cache
    def cached(n):
        return n + 17 if n < 2 else cached(n - 1)

    @np.errstate(all="ignore")
    def quiet(x):
        return x - 18

    def helper(x, by=19):
        return [x * SCALE + by for _ in NAMES]

    def make(shift):
        def estimator(x, model, k: int = 1):
            "Docstring."
            LOG.info(PATTERN)
            with LOCK:
                if x and k or not x:
                    parts = helper(x), LAW, TABLE, TREE, WEIGHTS, left(x), Side.UP, Pair(), link
            return parts, model.fit(x), compiled(x), cached(3), quiet(x), shift
        return estimator

    component = functools.partial(sk.sweeps("k")(make(20)), model=Model(21))
""")


def fingerprint(source, name="<cell>"):
    """Define a source as a notebook does: in no module, with its text only in linecache."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    scope = {"__name__": "__main__"}
    exec(compile(source, name, "exec"), scope)
    return Fingerprint(scope["component"], "it")


@pytest.mark.parametrize(
    ("old", "new", "blamed"),
    [
        ("SCALE = 2", "SCALE = 2.0", "SCALE"),
        ('"c"}', '"d"}', "NAMES"),
        ("gamma(3)", "gamma(4)", "LAW"),
        ("2.5]", "2.6]", "TABLE"),
        ('"v"]', '"w"]', "TABLE"),
        ('"q"]', '"r"]', "TABLE"),
        ("[0, 7]", "[0, 8]", "TREE"),
        ("0.75", "0.76", "WEIGHTS"),
        ("+ 11", "- 11", "<lambda>"),
        ("UP = 13", "UP = 0", "UP"),
        ("int = 14", "int = 0", "first"),
        ("return 15", "return 0", "offset"),
        ("* 16", "* 0", "compiled"),
        ("+ 17", "+ 0", "cached"),
        ("- 18", "- 0", "quiet"),
        ("by=19", "by=0", "by"),
        ("expit as", "logit as", "link"),
        ("make(20)", "make(0)", "shift"),
        ("Model(21)", "Model(0)", "power"),
        ("x * SCALE", "x / SCALE", "helper"),
    ],
)
def test_an_edit_that_is_reached_changes_it_and_is_named(old, new, blamed):
    before, after = fingerprint(SOURCE), fingerprint(SOURCE.replace(old, new))
    assert before.digest != after.digest
    assert before.parts[blamed] != after.parts[blamed]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("UNUSED = 1", "UNUSED = 2\n\n\n# A comment."),
        ("+ 12", "- 12"),
        ('"Docstring."', '"""Another.\n\n        Longer."""  # And a comment.'),
        ("k: int", "k: float"),
        ("parts = helper", "parts: tuple = helper"),
        ("if x and k or not x:", "if ((x\n and k)\n or\n not x):"),
        ("x * SCALE + by", "(x*SCALE)  +  by"),
        ('{"a", "b", "c"}', "{'c', 'b', 'a'}"),
    ],
)
def test_comments_layout_and_other_code_do_not(old, new):
    assert old in SOURCE
    assert fingerprint(SOURCE).digest == fingerprint(SOURCE.replace(old, new), "<other>").digest


@pytest.mark.processes
def test_it_is_the_same_in_another_process(tmp_path):
    tail = f"from {Fingerprint.__module__} import *\nprint(Fingerprint(component, '').digest)"
    script = toys.write(tmp_path / "script.py", SOURCE + tail)
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == fingerprint(SOURCE).digest


def test_it_follows_the_loaded_code_and_not_the_file_as_it_is_now(tmp_path):
    def load(source):
        scope = {"__name__": "__main__"}
        exec(compile(source, toys.write(tmp_path / "f.py", source), "exec"), scope)
        return scope["f"]

    old, new = load("def f(x): return x + 1"), load("def f(x): return x + 2")
    assert Fingerprint(old, "").digest != Fingerprint(new, "").digest


def test_code_without_source_still_counts():
    digests = [Fingerprint(eval(f"lambda x: x + {i}"), "").digest for i in (1, 1, 2)]
    assert digests[0] == digests[1] != digests[2]


def test_what_cannot_be_read_is_refused_unless_pinned():
    stream = (i for i in range(3))
    with pytest.raises(sk.StudyError, match="through stream a generator.*sk.pinned"):
        Fingerprint(lambda: stream, "it")
    one, same, other = (
        Fingerprint(sk.pinned(version)(function), "it").digest
        for version, function in [(1, lambda: stream), (1, lambda: 0), (2, lambda: 0)]
    )
    assert one == same != other


def test_pinned_functions_that_call_each_other_are_each_followed_once():
    @sk.pinned(1)
    def even(n):
        return even(n - 2) + odd(n - 1)

    @sk.pinned(1)
    def odd(n):
        return odd(n - 2) + even(n - 1)

    behind_the_pins = Fingerprint(even, "it").pinned
    assert [inner.functions[0].__name__ for inner in behind_the_pins] == ["even", "odd"]


def test_things_that_differ_only_in_kind_are_told_apart():
    def scaled(by):
        pinned = sk.pinned(1)(lambda x: x)
        return functools.wraps(pinned)(lambda x: by * pinned(x))

    for one, other in [
        (type("Robust", (), {})(), type("Classical", (), {})()),
        (scaled(1), scaled(2)),
        (stats.make_distribution(stats.t)(df=3), stats.make_distribution(stats.chi2)(df=3)),
    ]:
        assert Fingerprint(one, "").digest != Fingerprint(other, "").digest


def test_every_argument_of_a_built_in_counts():
    e, d = sk.estimators, sk.dgps

    def variants():
        from sklearn.linear_model import Ridge

        dgps = [
            *(d.distribution(stats.gamma(shape)) for shape in (1, 2)),
            *(d.ar1(phi=phi) for phi in (0.1, 0.2)),
            *(d.friedman1(n_test=size) for size in (10, 20)),
            *(d.gaussian_classes(p=p) for p in (1, 2)),
            *(d.linear_regression(slopes=slope) for slope in (1, 2)),
            *(d.labels(eta) for eta in (0.1, 0.2, lambda X: X[:, 0], lambda X: X[:, 1])),
        ]
        learners = e.tree_regressor, functools.partial(e.tree_regressor, max_depth=2)
        return [
            *((dgp.draw, dgp.setup) for dgp in dgps),
            *(e.bagged(learner, combine="mean", B=B) for learner in learners for B in (5, 6)),
            *(e.bagged(learners[0], combine="vote", fraction=share) for share in (0.5, 1)),
            *(e.aggregated(learners[0], dgp, combine="mean") for dgp in dgps[4:6]),
            *(e.cross_validated(learners[0], loss="squared_error", folds=k) for k in (2, 3)),
            *(e.from_sklearn(Ridge(alpha)) for alpha in (1, 2)),
        ]

    once, again = ([Fingerprint(made, "").digest for made in variants()] for _ in range(2))
    assert once == again
    assert len(set(once)) == len(once)
