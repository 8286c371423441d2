"""A loaded program is the user's program: the same behaviour, and nothing shared with another."""

import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import toys
from distributed import Client, LocalCluster
from idioms import with_site_packages
from toys import run

import simkit as sk

pytestmark = pytest.mark.processes

HELPERS = """
    import abc, collections, dataclasses, enum, functools, pickle, typing
    import numba, numba.extending, numpy as np
    from scipy import stats
    from sklearn.base import BaseEstimator, clone

    T, MISSING, OFFSET = typing.TypeVar("T"), object(), 7

    class Access(enum.IntFlag):
        READ, WRITE = 1, 2

    class Colour(enum.StrEnum):
        RED = enum.auto()
        CRIMSON = "red"

    class Planet(float, enum.Enum):
        def __new__(cls, mass, radius):
            member = float.__new__(cls, mass)
            member._value_, member.radius = mass, radius
            return member
        EARTH = 6.0, 3.0

    class Counting(type):
        made = []
        def __new__(meta, name, bases, namespace):
            meta.made.append(namespace["label"])
            return super().__new__(meta, name, bases, namespace)

    class Counted(metaclass=Counting):
        label = "one"

    class Shape(abc.ABC, typing.Generic[T]):
        @abc.abstractmethod
        def area(self): ...
        @classmethod
        def unit(cls): return cls()

    class Square(Shape[float]):
        __slots__ = ("side",)
        def __init__(self): super().__init__(); self.side = OFFSET
        def area(self): return self.side ** 2

    Shape.register(tuple)

    class Sized(typing.Protocol):
        def size(self) -> int: ...

    class Options(typing.TypedDict):
        size: int

    class Point(typing.NamedTuple):
        x: float
        y: float = 2.0

    class Failure(ValueError): pass

    @dataclasses.dataclass(frozen=True)
    class Key:
        parts: tuple = dataclasses.field(default_factory=tuple)

    class Shrink(BaseEstimator):
        def __init__(self, by=0.5): self.by = by

    class Wedge(stats.rv_continuous):
        def _cdf(self, x): return x * x

    TABLE, SQUARE, WEDGE = {Key((1,)): 5, Colour.RED: 6}, Square(), Wedge(a=0, b=1)
    Row = collections.namedtuple("Row", "a b")

    @numba.njit("float64(float64)")
    def eager(v): return np.abs(v) + OFFSET

    @numba.extending.register_jitable
    def doubled(v): return 2 * v + OFFSET

    @numba.vectorize
    def elementwise(v): return doubled(v)

    @numba.njit
    def nested(v): return doubled(eager(v))

    @dataclasses.dataclass
    class Hinted:
        point: "Point"

    def square(v): return v * v + OFFSET
    def default(v=MISSING): return v is MISSING

    def caught(x):
        try: raise Failure
        except Failure: return 1

    CASES = {
        "flag": lambda x: int(Access.READ | Access.WRITE) + (Access(2) is Access.WRITE),
        "alias": lambda x: len(Colour) + TABLE[Colour("red")] + (Colour.CRIMSON is Colour.RED),
        "planet": lambda x: Planet.EARTH * Planet(6.0).radius,
        "metaclass": lambda x: len(Counting.made) + len(Counted.label),
        "abstract": lambda x: Square.unit().area() + SQUARE.area() + isinstance((), Shape),
        "typing": lambda x: Options(size=3)["size"] + Point(1).y + Row(1, 2).b + (Sized is Shape),
        "hashed": lambda x: TABLE[Key((1,))] + len(dataclasses.fields(Key)),
        "sklearn": lambda x: clone(Shrink(2)).get_params()["by"],
        "scipy": lambda x: WEDGE.cdf(0.5),
        "numba": lambda x: nested(x[0]) + elementwise(x[1]),
        "hints": lambda x: typing.get_type_hints(Hinted)["point"](1).y,
        "annotations": lambda x: len(Options.__annotations__),
        "sentinel": lambda x: default(),
        "pickle": lambda x: pickle.loads(pickle.dumps(square)) is square,
        "caught": caught,
    }
"""
# Each process that these cases start imports their file again, so it is kept free of slow imports.
PROCESS_HELPERS = """
    import functools, multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    import joblib

    OFFSET = 7
    def square(v): return v * v + OFFSET

    def pooled(x, method=None):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            return sum(pool.map(square, x))

    CASES = {
        "forked": pooled,
        "spawned": functools.partial(pooled, method="spawn"),
        "joblib": lambda x: sum(joblib.Parallel(2)(joblib.delayed(square)(v) for v in x)),
    }
"""
SOURCES = {"objects": HELPERS, "processes": PROCESS_HELPERS}
STUDY = """
    import simkit as sk
    study = sk.Study("NAME", grid={}, dgp=lambda: [0.5, -2.0], estimators={
        name: lambda x, case=case: case(x) for name, case in CASES.items()
    }, replicates=1)
"""


def write_helpers(folder):
    for name, source in SOURCES.items():
        toys.write(folder / f"{name}_helpers.py", source)


@pytest.fixture(scope="module")
def from_plain_python(tmp_path_factory):
    """The value of each case, for each of the sources."""
    folder = tmp_path_factory.mktemp("plain")
    write_helpers(folder)
    values = {}
    for name in SOURCES:
        code = f"from {name}_helpers import *\nfor f in CASES.values(): print(float(f([.5, -2.])))"
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
        values[name] = [float(line) for line in printed.split()]
    return values


@pytest.mark.parametrize("home", ["a helper module", "the study's file"])
def test_a_worker_behaves_as_plain_python(tmp_path, home, from_plain_python):
    write_helpers(tmp_path)
    for name, source in SOURCES.items():
        top = f"from {name}_helpers import CASES" if home == "a helper module" else source
        study = textwrap.dedent(STUDY).replace("NAME", name)
        toys.write(tmp_path / f"{name}.py", textwrap.dedent(top) + study)
    files = [f"{name}.py" for name in SOURCES]
    process = toys.start("run", *files, "--workers", 1, "--no-report", cwd=tmp_path)
    said = process.communicate()[0]
    assert process.returncode == 0, said
    for name, expected in from_plain_python.items():
        assert sk.load(tmp_path / "outputs" / name).summary.estimate.values.tolist() == expected


@pytest.fixture(scope="module")
def client():
    """A cluster that the tests share, as the runs in a user's notebook would."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_an_edit_that_raised_and_was_undone_leaves_nothing_on_a_worker(tmp_path, client):
    good = toys.study(estimators={"a": toys.mean})
    run(good, tmp_path, client=client)
    edited = toys.study(estimators={"a": lambda x: x.mean() + 100, "b": lambda x: None})
    with pytest.raises(sk.StudyError, match="returned None"):
        run(edited, tmp_path, client=client)
    grown = run(good, tmp_path, client=client, replicates=500)
    toys.assert_same(grown, run(good, tmp_path / "fresh", replicates=500))


def script(folder, source, **environment):
    toys.write(folder / "s.py", source)
    environment = with_site_packages(folder) | environment
    command = [sys.executable, "s.py"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_top_level_setting_that_workers_lack_is_refused_with_its_line(tmp_path):
    toys.write(tmp_path / "site-packages/solver.py", "TOLERANCE = 0\ndef solve(): return TOLERANCE")
    done = script(
        tmp_path,
        """
        import simkit as sk, solver
        solver.TOLERANCE = 1
        sk.run(sk.Study("s", grid={"k": [1, 2]}, dgp=lambda rng: rng.random(), replicates=200,
                        estimators={"e": lambda x, k: x + (k == 2 and x < 0.05) * solver.solve()}),
               workers=1)
        """,
    )
    assert "'e' at k=2 differs between this process and a worker" in done.stderr
    assert "such as solver.TOLERANCE = 1 (s.py, line 3)" in done.stderr
    assert sk.load(tmp_path / "outputs/s").summary.completed.sum() == 0


@pytest.mark.parametrize("workers", [0, 1])
def test_the_order_of_a_set_is_refused_by_name(tmp_path, workers):
    done = script(
        tmp_path,
        f"""
        import simkit as sk
        NAMES = set("abcdefghijkl")
        def in_order(x): return [x + ord(name) for name in NAMES]
        sk.run(sk.Study("s", grid={{}}, dgp=lambda rng: rng.random(), estimators={{"e": in_order}},
                        replicates=20), workers={workers})
        """,
    )
    assert "StudyError" in done.stderr
    assert "a set of strings has another order in each process" in done.stderr


def test_components_may_share_a_variable_through_an_empty_module(tmp_path):
    toys.write(tmp_path / "shared.py", "")
    done = script(
        tmp_path,
        """
        import shared, simkit as sk
        def draw(n):
            shared.N = n
        study = sk.Study("s", grid={"n": [5, 6]}, dgp=draw, replicates=3,
                         estimators={"e": lambda data: shared.N})
        for root, workers in (("a", 0), ("a", 0), ("b", 1)):
            print(sk.run(study, root=root, workers=workers).summary.estimate.values.ravel())
        """,
    )
    assert done.stdout == "[5. 6.]\n" * 3, done.stderr
    assert "reusing all" in done.stderr


def test_settings_of_python_itself_reach_a_worker(tmp_path):
    done = script(
        tmp_path,
        """
        import decimal, sys, simkit as sk
        decimal.getcontext().prec = 2
        sys.setrecursionlimit(5000)
        def depth(n): return n and 1 + depth(n - 1)
        study = sk.Study("s", grid={}, replicates=2,
                         dgp=lambda: depth(3000) + float(decimal.Decimal(1) / 3))
        print(sk.run(study, workers=1).summary.estimate.item())
        """,
    )
    assert done.stdout == "3000.33\n", done.stderr


def test_what_cannot_be_sent_matters_only_if_it_is_used(tmp_path):
    done = script(
        tmp_path,
        """
        import sqlite3, simkit as sk
        DATABASE, VALUE = sqlite3.connect(":memory:"), 3
        for dgp in (lambda: int(bool(globals()["VALUE"])), lambda: bool(globals()["DATABASE"])):
            study = sk.Study("s", grid={}, dgp=dgp, replicates=2)
            print(sk.run(study, workers=1).summary.estimate.item())
        """,
    )
    assert done.stdout == "1.0\n"
    assert "'DATABASE' cannot be sent to a worker" in done.stderr


def test_an_archive_at_module_level_is_sent_and_counts_by_its_contents(tmp_path, client):
    for value in (1.0, 9.0):
        np.savez(tmp_path / "data.npz", population=[value, value])
        with np.load(tmp_path / "data.npz") as archive:
            study = toys.study(dgp=lambda rng, n, data=archive: rng.choice(data["population"], n))
            assert (run(study, tmp_path, client=client).summary.estimate == value).all()


PACKAGE = {
    "lab/__init__.py": "from .fits import square, cube\nUNIT = 10",
    "lab/fits.py": "def square(v): return v * v\ndef cube(v): return v**3\nclass Plain: pass",
    "plugins/far.py": "from lab.fits import cube\ndef fit(): return cube(2)",
    "s.py": """
        import functools, importlib, pickle
        from lab.fits import Plain, square
        import simkit as sk

        def round_trip(x, thing): return type(pickle.dumps(thing)) is bytes
        def whole_package(x):
            import lab.fits
            return lab.UNIT
        def plugin(x): return importlib.import_module("plugins.far").fit()

        def study(**fits): return sk.Study("s", grid={}, dgp=lambda: 0, estimators=fits)
        STUDIES = [
            study(f=functools.partial(round_trip, thing=square),
                  c=functools.partial(round_trip, thing=Plain())),
            study(e=whole_package),
            study(a=lambda x: square(3), b=plugin),
        ]
    """,
}
PACK = """
    import pickle, s
    from simkit._engine.plan.plan import Plan
    from simkit._engine.shipping.packing import pack
    from simkit._engine.plan.work import Task
    plans = [Plan(study) for study in s.STUDIES]
    pickle.dump([
        (pack(p.program, p.versions), Task((p.work(range(len(p.wanted)), range(1)),), 60, {}))
        for p in plans
    ], open("../programs", "wb"))
"""
LOAD = """
    import pickle
    from simkit._engine.shipping.loading import CopyRunner
    for pickled, task in pickle.load(open("programs", "rb")):
        (pieces,) = CopyRunner().run(pickled, task)
        print([piece.incidents or piece.values[0].item() for piece in pieces])
"""


def test_a_worker_needs_none_of_the_users_files(tmp_path):
    for path, source in PACKAGE.items():
        toys.write(tmp_path / "home" / path, source)
    subprocess.run([sys.executable, "-c", textwrap.dedent(PACK)], cwd=tmp_path / "home", check=True)
    shutil.rmtree(tmp_path / "home")
    command = [sys.executable, "-c", textwrap.dedent(LOAD)]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert printed.splitlines() == ["[1.0, 1.0]", "[10.0]", "[9.0, 8.0]"]


def test_a_jitted_function_follows_an_edit_of_its_constant(tmp_path, client):
    scope = {"__name__": "__main__"}
    exec("import numba\nSCALE = 1\nfit = numba.njit(lambda x: SCALE + 0 * x[0])", scope)
    study = toys.study(estimators={"e": scope["fit"]})
    for scale, where in ((1, {"client": client}), (2, {"client": client}), (3, {})):
        scope["SCALE"] = scale
        assert (run(study, tmp_path, **where).summary.estimate == scale).all()
