import pytest
import toys
from toys import assert_same

import simkit as sk

STUDY = """
    import functools, threading
    import numpy as np, pandas as pd, sklearn
    import statsmodels.formula.api as smf
    from sklearn.preprocessing import StandardScaler
    import simkit as sk

    sklearn.set_config(transform_output="pandas")
    CUT, LOCK = 0.5, threading.Lock()

    @functools.cache
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    @np.errstate(all="ignore")
    def quiet(frame):
        return np.float64(1) / 0 > frame.x.max()

    @functools.singledispatch
    def size(value):
        return 0

    size.register(pd.DataFrame, len)

    class Model:
        @functools.cached_property
        def weight(self):
            return 3

        def __call__(self, frame):
            with LOCK:
                return self.weight * factorial(size(frame))

    def bend(x):
        return x**2

    study = sk.Study(
        "s",
        grid={"formula": ["y ~ np.log(x)"]},
        dgp=lambda rng: pd.DataFrame({"x": rng.random(6), "y": rng.random(6)}),
        estimators={
            "model": Model(),
            "quiet": quiet,
            "level": lambda frame, formula: smf.ols(formula, frame).fit().rsquared,
            "helper": lambda frame: smf.ols("y ~ bend(x)", frame).fit().rsquared,
            "query": lambda frame: len(frame.query("x > @CUT")),
            "config": lambda frame: StandardScaler().fit_transform(frame).x.max(),
        },
        replicates=3,
    )
"""


@pytest.mark.processes
def test_ordinary_things_reach_a_worker_and_formulas_are_followed(tmp_path):
    def command(source, *options):
        toys.write(tmp_path / "s.py", source)
        process = toys.start("run", "s.py", "--no-report", *options, cwd=tmp_path)
        said = process.communicate()[0]
        assert process.returncode == 0, said
        return said

    command(STUDY, "--workers", 1, "--root", "away")
    command(STUDY, "--workers", 0)
    assert sk.load(tmp_path / "away/s").failures.empty
    assert_same(sk.load(tmp_path / "away/s"), sk.load(tmp_path / "outputs/s"))
    said = command(STUDY.replace("x**2", "x**3").replace("0.5", "0.51"), "--workers", 0)
    assert "estimator 'helper' changed (bend)" in said
    assert "estimator 'query' changed (CUT)" in said
