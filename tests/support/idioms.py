"""Ways in which research code is really written, for tests that build programs from them.

Each idiom defines a function ``NAME(x)`` in the study's file, and perhaps other files. ``{K}``
stands for a number that an edit changes, on which the function's value depends.
"""

import os
import textwrap
from typing import NamedTuple


class Idiom(NamedTuple):
    code: str
    files: dict[str, str] = {}  # noqa: RUF012 - never changed.
    variables: dict[str, str] = {}  # noqa: RUF012


IDIOMS = {
    "module_attribute": Idiom(
        """
        import model
        def module_attribute(x):
            model.BETA = x[1]
            return model.predict()
        """,
        {"model.py": "BETA = 0\ndef predict(): return {K} * BETA"},
    ),
    "configured_module": Idiom(
        """
        import options
        options.SCALE = {K}
        def configured_module(x): return options.scaled(x[1])
        """,
        {"options.py": "SCALE = 0\ndef scaled(v): return SCALE * v"},
    ),
    "global_statement": Idiom("""
        LEVEL = 0
        def set_level(value):
            global LEVEL
            LEVEL = value
        def global_statement(x):
            set_level(x[1] + {K})
            return LEVEL
        """),
    "shared_cell": Idiom("""
        def make_pair():
            held = 0
            def put(value):
                nonlocal held
                held = value
            return put, lambda: held
        put, get = make_pair()
        def shared_cell(x):
            put({K} * x[1])
            return get()
        """),
    "by_globals": Idiom("""
        def rule_double(x): return {K} * x[1]
        def by_globals(x): return globals()["rule_" + "double".lower()](x)
        """),
    "by_eval": Idiom("""
        WEIGHT = {K}
        def by_eval(x): return eval("WEIGHT * x[1]")
        """),
    "by_sys_modules": Idiom("""
        import sys
        def kernel_flat(x): return x[1] - {K}
        def by_sys_modules(x): return getattr(sys.modules[__name__], "kernel_flat")(x)
        """),
    "by_getattr": Idiom(
        """
        import losses
        def by_getattr(x): return getattr(losses, "huber")(x[1])
        """,
        {"losses.py": "def huber(v): return min(v, 0) + {K}"},
    ),
    "by_import_module": Idiom(
        """
        import importlib
        def by_import_module(x): return importlib.import_module("methods." + "shrunk").fit(x)
        """,
        {
            "methods/__init__.py": "",
            "methods/shrunk.py": "from .common import FACTOR\ndef fit(x): return FACTOR * x[1]",
            "methods/common.py": "FACTOR = {K}",
        },
    ),
    "late_import": Idiom(
        """
        def late_import(x):
            import tools.late
            return tools.late.shift(x[1])
        """,
        {"tools/late.py": "def shift(v): return v + {K}"},
    ),
    "by_subclasses": Idiom("""
        class Method: pass
        class First(Method):
            def fit(self, x): return x[1]
        class Second(Method):
            def fit(self, x): return {K} * x[1]
        def by_subclasses(x): return Method.__subclasses__()[1]().fit(x)
        """),
    "registry": Idiom("""
        class Plugin:
            known = {}
            def __init_subclass__(cls): Plugin.known[cls.label] = cls
        class Ridge(Plugin):
            label = "ridge"
            def fit(self, x): return x[1] / {K}
        def registry(x): return Plugin.known["ridge"]().fit(x) + len(Plugin.known)
        """),
    "enumeration": Idiom("""
        import enum
        class Law(enum.Enum):
            WIDE = (0.0, {K})
            def __init__(self, loc, scale): self.loc, self.scale = loc, scale
        def enumeration(x): return Law["WIDE"].scale * x[1] * (Law(Law.WIDE.value) is Law.WIDE)
        """),
    "pickled_instance": Idiom(
        """
        import pickle, shapes
        def pickled_instance(x):
            twin = pickle.loads(pickle.dumps(shapes.Box(x[1])))
            return isinstance(twin, shapes.Box) * twin.volume()
        """,
        {
            "shapes.py": """
            import dataclasses
            @dataclasses.dataclass(frozen=True, slots=True)
            class Box:
                side: float
                def volume(self): return {K} * self.side
            """
        },
    ),
    "cached_function": Idiom("""
        import functools
        @functools.cache
        def critical(n): return n * {K}
        def cached_function(x): return critical(len(x)) * x[1]
        """),
    "config_file": Idiom(
        """
        import json
        def config_file(x):
            with open("config.json") as file: return json.load(file)["effect"] * x[1]
        """,
        {"config.json": '{"effect": {K}}'},
    ),
    "cached_file": Idiom(
        """
        import functools, pathlib
        @functools.lru_cache
        def population(): return np.loadtxt(pathlib.Path(__file__).parent / "population.txt")
        def cached_file(x): return population()[1] * x[1]
        """,
        {"population.txt": "0\n{K}\n"},
    ),
    "memo_of_a_file": Idiom(
        """
        MEMO = {}
        def memo_of_a_file(x):
            if not MEMO: MEMO["table"] = np.loadtxt("table.txt")
            return MEMO["table"][1] + x[1]
        """,
        {"table.txt": "0\n{K}\n"},
    ),
    "cached_reader": Idiom(
        """
        import functools
        read = functools.cache(np.loadtxt)
        def cached_reader(x): return read("weights.txt")[1] * x[1]
        """,
        {"weights.txt": "0\n{K}\n"},
    ),
    "file_in_a_thread": Idiom(
        """
        from concurrent.futures import ThreadPoolExecutor
        def file_in_a_thread(x):
            with ThreadPoolExecutor(1) as pool: return pool.submit(np.loadtxt, "parts").result()
        """,
        {"parts": "{K}"},
    ),
    "file_in_a_process": Idiom(
        """
        import pathlib, subprocess
        def file_in_a_process(x):
            return float(subprocess.check_output(["cat", pathlib.Path("data") / "raw" / "far.dat"]))
        """,
        {"data/raw/far.dat": "{K}"},
    ),
    "package_data": Idiom(
        """
        import bundle
        def package_data(x): return bundle.size() * x[1]
        """,
        {
            "bundle/__init__.py": """
            import importlib.resources
            def size(): return float((importlib.resources.files("bundle") / "size.txt").read_text())
            """,
            "bundle/size.txt": "{K}",
        },
    ),
    "module_named_in_a_file": Idiom(
        """
        import importlib, quirks
        def module_named_in_a_file(x): return importlib.import_module(open("which").read()).size()
        """,
        {"which": "quirks", "quirks.py": "def size(): return {K}"},
    ),
    "view_of_an_array": Idiom("""
        THETA = np.zeros(3)
        SLOPES = THETA[1:]
        def view_of_an_array(x):
            THETA[:] = x
            return {K} * SLOPES.sum()
        """),
    "file_at_the_top": Idiom(
        """
        COEFFICIENTS = np.loadtxt("coefficients.txt")
        def file_at_the_top(x): return COEFFICIENTS @ x[:2]
        """,
        {"coefficients.txt": "0\n{K}\n"},
    ),
    "variable": Idiom(
        """
        import os
        def variable(x): return float(os.environ.get("STUDY_EFFECT", 0)) * x[1]
        """,
        variables={"STUDY_EFFECT": "{K}"},
    ),
    "variable_set_at_the_top": Idiom("""
        import os
        os.environ["STUDY_MODE"] = "{K}"
        def variable_set_at_the_top(x): return float(os.getenv("STUDY_MODE")) + x[1]
        """),
    "installed_library": Idiom(
        """
        import mymethod
        def installed_library(x): return mymethod.fit(x)
        """,
        {"site-packages/mymethod.py": "__version__ = '1.0'\ndef fit(x): return {K} * x[1]"},
    ),
}


def filled(text, number):
    return textwrap.dedent(text).replace("{K}", str(number))


def with_site_packages(folder):
    """Return an environment in which the libraries in a folder's ``site-packages`` are installed.

    The rest of the path stays, since it may be what selects the simkit that is under test.
    """
    paths = [str(folder / "site-packages"), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
