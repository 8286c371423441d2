from pathlib import Path

import dask
import pytest
import toys

import simkit as sk
from simkit._engine.pools.cluster import configured
from simkit._engine.pools.config import read_config
from simkit._engine.pools.profiles import read_profile

SHIPPED = Path(__file__).parents[3] / "dask_config.yaml"
PROFILE = "simkit: {clusters: {c: {kind: slurm, cores: 1, memory: 1GB, %s}}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("simkit: {local: {worker: 2}}", "unknown key 'worker'. Did you mean 'workers'"),
        ("simkit: {local: {workers: two}}", "whole number"),
        ("simkti: {}", "Did you mean 'simkit'"),
        (
            "distributed: {worker: {memroy: {}}}",
            "'distributed.worker.memroy'. Did you mean 'memory'",
        ),
        ("distributed: 3", "must hold 'key: value' lines"),
        ("simkit: {}\nsimkit: {}", "given twice"),
        ("simkit: [", "cannot be read"),
        ("- a", "must hold"),
        (PROFILE % "waltime: '1:00'", "Did you mean 'walltime'"),
        (PROFILE % "jobs: 0", "positive whole number"),
        (PROFILE.replace("slurm", "slrum") % "", "Did you mean 'slurm'"),
        (PROFILE.replace("kind: slurm,", "") % "", "c.kind must be one of 'slurm', .* is None"),
        (PROFILE.replace("1GB", "16") % "", "needs a unit"),
        (PROFILE.replace("1GB", "'16'") % "", "needs a unit"),
        (PROFILE.replace("cores: 1", "cores: 1.5") % "", "cores must be a positive whole number"),
        (PROFILE % "processes: 2", "more processes than cores"),
        (PROFILE % "job_directives_skip: --mem", r"must be a list, as in \[--mem\]"),
        (PROFILE % "job_script_prologue: [echo a: b]", "Put that line in quotes"),
        (PROFILE % r'queue: "a\ntouch b"', "queue must be one line"),
        (PROFILE % "interface: lo; touch b", "interface must be one plain word"),
        (PROFILE % "shebang: '#!/bin/tcsh'", "a shell like sh"),
        (PROFILE % "log_directory: $NO_SUCH_NAME/a", "NO_SUCH_NAME, which is not set"),
        (PROFILE % "shared_temp_directory: /no/such/folder", "must be a folder"),
        (PROFILE.replace("slurm", "htcondor") % "job_extra_directives: [a]", "'key: value' lines"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    file = toys.write(tmp_path / "c.yaml", text)
    with pytest.raises(sk.StudyError, match=message):
        read_profile(read_config(file), "c")


def test_a_missing_file_or_profile_is_an_error(tmp_path, simkit):
    assert "cannot be read" in simkit("run", "s.py", "--config", "none.yaml").stderr
    assert (
        "Did you mean 'slurm'"
        in simkit("run", "s.py", "--config", SHIPPED, "--cluster", "slrm").stderr
    )


def test_settings_apply_without_erasing_their_neighbours(tmp_path):
    file = toys.write(
        tmp_path / "c.yaml", "distributed: {worker: {memory: {recent_to_old_time: 7s}}}"
    )
    with configured(read_config(file)):
        assert dask.config.get("distributed.worker.memory.recent-to-old-time") == "7s"
        assert dask.config.get("distributed.worker.memory.spill") == 0.7
    assert dask.config.get("distributed.worker.memory.recent-to-old-time") == "30s"


def test_a_heading_with_nothing_under_it_changes_nothing(tmp_path):
    file = toys.write(tmp_path / "c.yaml", "distributed: {worker: , scheduler: {worker-ttl: }}")
    with configured(read_config(file)):
        assert dask.config.get("distributed.worker.memory.spill") == 0.7
        assert dask.config.get("distributed.worker.daemon") is False
        assert dask.config.get("distributed.scheduler.worker-ttl") is None


def test_an_account_keeps_its_leading_zero(tmp_path):
    file = tmp_path / "dask_config.yaml"
    file.write_text("simkit:\n  clusters:\n    ours:\n      account: 0123\n      cores: 10\n")
    assert read_config(file).clusters["ours"] == {"account": "0123", "cores": 10}
