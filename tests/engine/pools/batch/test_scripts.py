"""Job scripts are run by a real shell, with a stand-in for Python that prints its arguments."""

import itertools
import os
import re
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import dask
import pytest
import toys
import yaml

from simkit._engine.pools.batch.logs import JobLog
from simkit._engine.pools.batch.scripts import JobScripts
from simkit._engine.pools.cluster import configured, settings_of
from simkit._engine.pools.config import read_config
from simkit._engine.pools.profiles import read_profile

pytestmark = toys.not_on_windows("The batch systems, and their stand-ins here, need a POSIX shell.")

SHIPPED = Path(__file__).parents[4] / "dask_config.yaml"
ODD = """my "odd" study's $(touch hit) `touch hit`; #1 & 50% *"""
KINDS = {
    "slurm": {},
    "pbs": {},
    "sge": {},
    "lsf": {},
    "moab": {},
    "oar": {"memory_per_core_property_name": "not_applicable"},
    "htcondor": {"disk": "1GB"},
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / ODD
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def script_of(config, name, folder):
    with configured(config):
        profile = read_profile(config, name)
        scripts = JobScripts(profile.kind, settings_of(config), folder, uses_tls=profile.uses_tls)
        options = dict(profile.arguments)
        del options["scheduler_options"], options["shared_temp_directory"]
        cluster = SimpleNamespace(
            job_cls=profile.cluster_class.job_cls,
            new_spec={"options": options},
            scheduler=SimpleNamespace(contact_address=None, address="tls://127.0.0.1:1"),
        )
        return scripts.job(cluster, "c-0", JobLog(folder / "log")).job_script()


def script(folder, kind, settings=None, **arguments):
    profile = {"kind": kind, "cores": 2, "memory": "2GiB", "security": False} | KINDS[kind]
    text = yaml.dump({"simkit": {"clusters": {"c": profile | arguments}}} | (settings or {}))
    return script_of(read_config(toys.write(folder / "c.yaml", text)), "c", folder)


def run(kind, text, **variables):
    if kind == "htcondor":  # This undoes the quoting of a submit file, as condor_submit does.
        quoted = re.search(r"""^Arguments = "-c '(.*)'"$""", text, re.MULTILINE)[1]
        assert "$(" not in quoted.replace("$(DOLLAR)", "")
        text = quoted.replace('""', '"').replace("''", "'").replace("$(DOLLAR)", "$")
    return subprocess.run(
        ["/bin/sh", "-c", text], env=os.environ | variables, capture_output=True, text=True
    )


@pytest.mark.processes
@pytest.mark.parametrize("kind", ["slurm", "htcondor"])
def test_paths_reach_the_worker_as_text_with_the_jobs_own_variables(folder, kind):
    python = toys.write(folder / "python", '#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o755)
    text = script(
        folder,
        kind,
        security=True,
        python=str(python),
        local_directory=f"~/$DISK/{ODD}/${{NONE:-tmp}}",
        job_script_prologue=["DISK='a b'"],
    )
    done = run(kind, text, HOME="/the home")
    words = done.stdout.splitlines()
    after = dict(itertools.pairwise(words))
    assert after["--local-directory"] == f"/the home/a b/{ODD}/tmp"
    assert after["--tls-key"] == str(folder / "key.pem")
    assert (folder / "key.pem").stat().st_mode & 0o077 == 0
    assert done.stderr == (folder / "log").read_text() == "The job ended with exit status 0.\n"
    assert not (folder / "hit").exists()


@pytest.mark.processes
@pytest.mark.parametrize("kind", KINDS)
def test_a_job_that_fails_in_its_prologue_logs_why(folder, kind):
    log = JobLog(folder / "log")
    assert not log.shows_an_end()
    run(kind, script(folder, kind, job_script_prologue=["echo no module >&2", "exit 3"]))
    assert log.shows_an_end()
    assert log.last_lines() == "no module\nThe job ended with exit status 3."


@pytest.mark.processes
@pytest.mark.parametrize("security", [True, False])
def test_workers_get_simkits_settings_and_the_files_but_no_key(folder, security):
    tls = {"client": {"key": "-----BEGIN PRIVATE KEY-----\nsecret"}}
    settings = {"distributed": {"worker": {"memory": {"terminate": 0.5}}, "comm": {"tls": tls}}}
    variable = "DASK_INTERNAL_INHERIT_CONFIG"
    text = script(folder, "slurm", settings, security=security, python=f"printenv {variable}; :")
    serialized = run("slurm", text).stdout.strip()
    received = dask.config.collect_env({variable: serialized})["distributed"]
    assert received["worker"] == {"daemon": False, "memory": {"pause": False, "terminate": 0.5}}
    assert received["comm"] == {"tls": {"client": {}}}
    assert (serialized not in text) == security


@pytest.mark.parametrize("kind", ["slurm", "pbs", "sge", "lsf", "oar"])
def test_a_text_is_one_word_of_its_directive(folder, kind):
    header = re.findall("^#.*odd.*", script(folder, kind, job_name=ODD), re.MULTILINE)
    assert [shlex.split(line)[2:] for line in header] == [[ODD]]


def test_folders_are_found_from_the_home_and_variables(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("SCRATCH", str(folder))
    lines = script(folder, "pbs", log_directory="~/logs", shared_temp_directory="$SCRATCH/.")
    assert ["#PBS", "-o", f"{folder}/logs/"] in map(shlex.split, re.findall("#PBS.*", lines))
    assert (folder / "logs").is_dir()
    monkeypatch.chdir(folder.parent)
    assert read_profile(read_config(folder / "c.yaml"), "c").shared_folder == folder


@pytest.mark.parametrize(
    ("kind", "arguments", "present", "absent"),
    [
        ("lsf", {"walltime": "12:00:00"}, ["#BSUB -W 12:00"], []),
        ("lsf", {"walltime": "1-00:59:01"}, ["#BSUB -W 25:00"], []),
        ("lsf", {"walltime": "12:30"}, ["#BSUB -W 12:30"], []),
        ("sge", {}, ["#$ -pe smp 2", "#$ -l mem_free=1024M", "#$ -S /bin/bash"], []),
        ("sge", {"cores": 1, "resource_spec": "arch=x"}, ["#$ -l mem_free=2048M"], ["-pe"]),
        ("sge", {"job_extra_directives": ["-pe omp 2"]}, ["#$ -pe omp 2"], ["smp"]),
        ("sge", {"resource_spec": "h_vmem=1G"}, ["#$ -l h_vmem=1G"], ["mem_free"]),
        ("sge", {"job_directives_skip": ["mem_free"]}, ["#$ -pe smp 2"], ["mem_free"]),
        ("htcondor", {"job_extra_directives": {"getenv": True}}, ["getenv = True"], []),
        ("slurm", {"log_directory": "a %j"}, ['#SBATCH -e "a %%j/dask-worker-%J.err"'], []),
        ("slurm", {"env_extra": ["module load a"]}, ["module load a"], []),
    ],
)
def test_directives(folder, kind, arguments, present, absent):
    text = script(folder, kind, **arguments)
    assert set(present) <= set(text.splitlines())
    assert not [part for part in absent if part in re.sub(r"\{ \{.*", "", text, flags=re.DOTALL)]


def test_dasks_own_jobqueue_settings_fill_in_a_profile(folder):
    settings = {"jobqueue": {"lsf": {"walltime": "01:00:00", "queue": "a", "name": "my job"}}}
    lines = script(folder, "lsf", settings, queue="b").splitlines()
    assert {"#BSUB -W 1:00", "#BSUB -q b", '#BSUB -J "my job"'} <= set(lines)


@pytest.mark.parametrize(
    ("name", "line"), [("slurm", "#SBATCH -t 12:00:00"), ("pbs", "#PBS -l walltime=12:00:00")]
)
def test_the_shipped_profiles(name, line, tmp_path):
    text = script_of(read_config(SHIPPED), name, tmp_path)
    assert line in text.splitlines()
    for part in ("--tls-key", "--nthreads 1", "--nworkers 8", "--dashboard-address 127.0.0.1:0"):
        assert part in text
