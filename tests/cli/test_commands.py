import subprocess
import sys

import pytest
import toys

import simkit as sk

STUDY = """
    import simkit as sk

    def draw(rng, n):
        return rng.normal(size=n)

    study = sk.Study(
        "s", grid={"n": [3, 5]}, dgp=sk.DGP(draw, truth=0), estimators={"mean": lambda x: x.mean()},
        replicates=400, claims=[sk.claims.equal("unbiased", lambda s: s.bias, 0, margin=0.3)],
    )
"""
QUICK = "--workers", 0, "--no-report"


@pytest.mark.parametrize(
    ("old", "new", "plain", "strict"),
    [
        ("", "", 0, 0),
        ("s.bias, 0", "s.bias, 1", 1, 1),
        ("margin=0.3", "margin=0.3, expect='refuted'", 1, 1),
        ("0, margin=0.3", "1, margin=0.3, expect='refuted'", 0, 0),
        ("margin=0.3", "margin=0.001", 0, 1),
        ("x.mean()", "x.maen()", 1, 1),
    ],
)
def test_exit_codes(tmp_path, simkit, old, new, plain, strict):
    toys.write(tmp_path / "s.py", STUDY.replace(old, new))
    assert simkit("run", "s.py", *QUICK).exit_code == plain
    assert simkit("run", "s.py", "--strict", *QUICK).exit_code == strict


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (STUDY.replace('"n"', '"N"'), "s.py, line 7: Study 's' has 2 mistakes"),
        (STUDY.replace("400", "-1"), "replicates must be a positive"),
        (STUDY.replace("s.bias", "s.bias.sel(n=4)"), "unbiased"),
        ("x = 1", "s.py declares no study"),
        ("x = 1\ny = x / 0", "line 2, in <module>\n    y = x / 0"),
        ("def f(:", "SyntaxError"),
    ],
)
def test_a_mistake_gets_a_short_message_and_code_2(tmp_path, simkit, source, message):
    toys.write(tmp_path / "s.py", source)
    result = simkit("run", "s.py", *QUICK)
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) < 9
    assert "_cli" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "t.py"], "Did you mean 's.py'"),
        (["run", "s.py", "--replicates", "0"], "--replicates"),
        (["run", "s.py", "--study", "t"], "no study 't'"),
        (
            ["run", "s.py", "--workers", "1", "--scheduler", "x"],
            "Choose one of workers and scheduler",
        ),
        (["replay", "s.py", "n"], "FACTOR=LABEL"),
        (["status"], "outputs holds no results"),
        (["report", "s.py"], "Run the study first"),
    ],
)
def test_a_mistake_in_the_command(tmp_path, simkit, arguments, message):
    toys.write(tmp_path / "s.py", STUDY)
    result = simkit(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_folders_keep_their_siblings_apart_and_get_an_index(tmp_path, simkit):
    for name, value in (("a", 1), ("b", 2)):
        toys.write(tmp_path / name / "helper.py", f"VALUE = {value}")
        toys.write(
            tmp_path / name / "coverage.py",
            f"""
            import simkit as sk, helper
            study = sk.Study("../{name}", grid={{}}, dgp=lambda: helper.VALUE, replicates=2)
            """,
        )
    result = simkit("run", "a", "b", "--workers", 0, "--seed", 7)
    assert result.exit_code == 0, result.output
    folders = sorted(path.parent for path in (tmp_path / "outputs").glob("*/report.html"))
    assert [float(sk.load(folder).summary.estimate) for folder in folders] == [1, 2]
    assert sk.load(folders[0]).about["seed"] == 7
    assert (tmp_path / "outputs/index.html").exists()


def test_two_studies_cannot_share_a_name(tmp_path, simkit):
    for name in "ab":
        toys.write(tmp_path / f"{name}.py", STUDY)
    assert "Two studies are named 's'" in simkit("run", ".", *QUICK).stderr


def test_check_explains_and_stores_nothing(tmp_path, simkit):
    toys.write(tmp_path / "s.py", STUDY)
    shown = simkit("check", "s.py").output
    assert "dgp 'draw': rng, n (factor)" in shown
    assert "400 replicates: 7.20kB of results, 0% stored" in shown
    assert not (tmp_path / "outputs").exists()
    simkit("run", "s.py", "--replicates", 100, *QUICK)
    assert "25% stored" in simkit("check", "s.py").output
    toys.write(tmp_path / "s.py", STUDY.replace("s.bias", "s.bais"))
    assert simkit("check", "s.py").exit_code == 2


@pytest.mark.processes
def test_replay_shows_a_replicate_or_debugs_its_error(tmp_path, simkit):
    toys.write(tmp_path / "s.py", STUDY)
    value = sk.replay(toys.study(), 9, n=5).outputs["mean"]["estimate"]
    assert str(value) in simkit("replay", "s.py", "n=5", "--replicate", 9).output
    toys.write(tmp_path / "s.py", STUDY.replace("x.mean()", "x[99]"))
    process = toys.start("replay", "s.py", "n=5", "--pdb", cwd=tmp_path, stdin=subprocess.PIPE)
    shown = process.communicate("p 'length', len(x)\nq\n")[0]
    assert process.returncode == 1
    assert "IndexError" in shown
    assert "('length', 5)" in shown


@pytest.mark.processes
def test_importing_and_help_load_no_heavy_library():
    code = "import sys, simkit._cli; print({'numpy', 'xarray', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.processes
def test_status_loads_no_library_of_tables():
    code = "import sys, simkit._cli.counting; print({'pandas', 'xarray'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_mistake_in_a_run_names_its_study_and_the_others_still_run(tmp_path, simkit):
    source = """
        import simkit as sk
        bad = sk.Study("set", grid={}, dgp=sk.DGP(lambda setup: setup, setup=lambda: 1 / 0))
        good = sk.Study("good", grid={}, dgp=lambda rng: rng.random(), replicates=2)
    """
    toys.write(tmp_path / "s.py", source)
    result = simkit("run", "s.py", *QUICK)
    assert result.exit_code == 2
    assert "Error: set: the setup of" in result.stderr
    assert sk.load("outputs/good").summary.completed == 2
