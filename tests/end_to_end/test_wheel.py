import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import simkit as sk

ROOT = Path(__file__).parents[2]
VARIED = """
from dataclasses import replace
from simkit.studies.bootstrap_coverage import bootstrap_coverage
varied = replace(bootstrap_coverage.with_levels(n=[12]), name="varied")
"""


@pytest.mark.processes
def test_the_wheel_claims_one_name_and_runs_a_shipped_study(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("simkit_mc-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        archive.extractall(tmp_path / "site-packages")
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"simkit"}
    assert {"simkit/py.typed", "simkit/__init__.pyi"} <= set(names)

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site-packages")}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=tmp_path, env=env, text=True
        )

    assert python("-c", "import simkit; print(simkit.__file__)").startswith(str(tmp_path))
    listing = python("-m", "simkit", "run")
    assert all(f"  {file.stem} " in listing for file in ROOT.glob("studies/*.py"))
    python("-m", "simkit", "run", "resample_counts", "--replicates", "50", "--workers", "1")
    assert (tmp_path / "outputs/resample_counts/report.html").exists()

    def simkit(*arguments):
        python("-m", "simkit", "run", *arguments, "--replicates=4", "--workers=0", "--no-report")

    simkit("cover_hart", "--set", "n=50,500", "--set", "k=1,2,25")
    summary = sk.load(tmp_path / "outputs/cover_hart").summary
    assert (summary.n.values.tolist(), summary.k.values.tolist()) == ([50, 500], [1, 2, 25])
    assert not summary.failed.any()

    python("-m", "simkit", "new", "first.py")
    python("-m", "simkit", "new", "mine.py", "--like", "bootstrap_coverage")
    (tmp_path / "varied.py").write_text(VARIED)
    simkit("first.py", "mine.py", "varied.py")
    ran = {folder.name for folder in (tmp_path / "outputs").iterdir()}
    assert {"first", "mine", "varied"} <= ran
    assert "bootstrap_coverage" not in ran


def test_every_library_that_the_source_imports_is_a_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for_users = [
        library for extra in ("docx", "jobqueue", "parquet", "sklearn") for library in extras[extra]
    ]
    wanted = [*project["dependencies"], *for_users]
    # numba, jinja2 and distributed bring these three, which belong to their interfaces.
    declared = {"llvmlite", "markupsafe", "tornado", *re.findall(r"[a-z][\w-]+", " ".join(wanted))}
    source = "".join(p.read_text() for f in ("simkit", "studies") for p in (ROOT / f).rglob("*.py"))
    imported = set(re.findall(r"^ *(?:import (\w+)|from (\w+)[\w.]* import )", source, flags=re.M))
    standard = {"annotationlib", *sys.stdlib_module_names}  # The first came with Python 3.14.
    names = {a or b for a, b in imported} - {"simkit", *standard}
    owners = packages_distributions()
    assert {owners[name][0].lower().replace("_", "-") for name in names} <= declared
