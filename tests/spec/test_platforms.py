import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path, PureWindowsPath
from unittest import mock

import psutil
import pytest
import toys
from toys import WINDOWS, all_gone, run, wait_until

import simkit as sk
from simkit._engine.isolation.threads import one_thread
from simkit._spec import platforms
from simkit._spec.files import replace_files
from simkit._spec.names import file_name

only_on_windows = pytest.mark.skipif(not WINDOWS, reason="Only Windows has this restriction.")

PARENT = """
    import subprocess, sys
    subprocess.run([sys.executable, "child.py"])
"""
CHILD = """
    import ctypes, os, subprocess, sys
    from simkit._spec import platforms

    platforms.WAY()
    platforms.end_children_with_this_process()
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    print(os.getppid(), os.getpid(), helper.pid, flush=True)
    ctypes.PyDLL("kernel32").Sleep(600_000) if os.name == "nt" else ctypes.PyDLL(None).sleep(600)
"""


@pytest.mark.processes
@pytest.mark.parametrize(
    "way",
    [
        "die_with_parent",
        pytest.param("watch_parent", marks=toys.not_on_windows("This is the way of macOS.")),
    ],
)
def test_a_hung_child_and_what_it_started_end_with_a_killed_parent(tmp_path, way):
    toys.write(tmp_path / "child.py", CHILD.replace("WAY", way))
    command = [sys.executable, toys.write(tmp_path / "parent.py", PARENT)]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as started:
        parent, *others = (psutil.Process(int(pid)) for pid in started.stdout.readline().split())
        assert [each.is_running() for each in others] == [True, True]
        parent.kill()
        wait_until(lambda: all_gone(others), 30)  # Nothing has waited for the parent yet.


@pytest.mark.processes
@pytest.mark.parametrize(
    ("encoding", "shown"),
    [
        ("cp1252", rb"\u03bb = 0.1"),
        pytest.param("", "\N{GREEK SMALL LETTER LAMDA} = 0.1".encode(), marks=only_on_windows),
    ],
)
def test_redirected_output_takes_a_greek_label(tmp_path, encoding, shown):
    source = """
        import simkit as sk
        label = "\N{GREEK SMALL LETTER LAMDA} = 0.1"
        study = sk.Study("s", dgp=lambda rng: rng.random(3), replicates=5, grid={},
                         estimators={label: lambda x: x[0], "other": lambda x: x[1]})
    """
    toys.write(tmp_path / "s.py", source)
    done = subprocess.run(
        [sys.executable, "-m", "simkit", "run", "s.py", "--workers", "0", "--no-report"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert shown in done.stdout


def test_accelerate_has_one_thread_for_calls_and_its_own_setting_afterwards(monkeypatch):
    settings = [0]
    accelerate = mock.Mock(BLASGetThreading=lambda: settings[-1], BLASSetThreading=settings.append)
    monkeypatch.setattr(platforms, "_adjustable_accelerate", lambda: accelerate)
    with one_thread():
        assert settings == [0, 1]
    assert settings == [0, 1, 0]


@toys.not_on_windows("There the path would name a real server.")
def test_sqlite_opens_the_uri_of_a_network_share(tmp_path):
    # Elsewhere //tmp/folder is a local path, and so stands in for a share on the server "tmp".
    share = PureWindowsPath(f"/{tmp_path}/50% #1.sqlite")
    assert share.drive.startswith("\\\\")
    with closing(sqlite3.connect(f"{platforms.sqlite_uri(share)}?mode=rwc", uri=True)) as database:
        database.execute("CREATE TABLE t (x)")
    assert [path.name for path in tmp_path.iterdir()] == ["50% #1.sqlite"]


@pytest.mark.parametrize(
    ("platform", "names"),
    [
        ("win32", ["%43ON", "%61ux.1", "%63om1", "%6Eul .x", "control", "com10"]),
        ("linux", ["CON", "aux.1", "com1", "nul .x", "control", "com10"]),
    ],
)
def test_only_windows_escapes_the_names_of_its_devices(platform, names):
    with mock.patch("sys.platform", platform):
        found = list(map(file_name, ["CON", "aux.1", "com1", "nul .x", "control", "com10"]))
    assert found == names


def test_a_study_may_be_named_like_a_device(tmp_path):
    results = run(toys.study(name="CON"), tmp_path)
    toys.assert_same(results, sk.load(results.folder))


def test_a_study_never_takes_the_folder_of_one_that_differs_in_case(tmp_path, monkeypatch):
    first = run(toys.study(name="Power"), tmp_path)
    if not (tmp_path / "power").exists():  # A link that is not listed stands in for such a disk.
        (tmp_path / "power").symlink_to("Power")
        iterdir = Path.iterdir
        monkeypatch.setattr(
            Path, "iterdir", lambda folder: (p for p in iterdir(folder) if not p.is_symlink())
        )
    with pytest.raises(sk.StudyError, match="ignores case, so .*power would be .*Power"):
        run(toys.study(name="power", seed=1), tmp_path)
    toys.assert_same(first, sk.load(tmp_path / "Power"))
    toys.assert_same(first, run(toys.study(name="Power"), tmp_path))


def test_names_that_differ_in_case_are_apart_on_a_disk_that_keeps_them_so(tmp_path):
    for name in ("Power", "power"):
        (tmp_path / name).mkdir(exist_ok=True)
    is_one_folder = len(list(tmp_path.iterdir())) == 1
    assert platforms.other_spelling(tmp_path / "power") == ("Power" if is_one_folder else None)


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path):
    reader = toys.write(tmp_path / "a", "old").open()
    threading.Timer(0.05, reader.close).start()
    replace_files(tmp_path, {"a": lambda path: path.write_text("new")})
    assert (tmp_path / "a").read_text() == "new"


@only_on_windows
def test_a_file_that_stays_open_is_named_and_left_whole(tmp_path):
    with (
        toys.write(tmp_path / "summary.csv", "old").open(),
        pytest.raises(PermissionError, match="Another program has it open.*summary.csv"),
    ):
        replace_files(tmp_path, {"summary.csv": lambda path: path.write_text("new")})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"summary.csv": "old"}


def test_a_component_may_write_to_the_null_device(tmp_path):
    def silent(x):
        with Path(os.devnull).open("w") as null:
            print("noise", file=null)
        return x[0]

    assert run(toys.study(estimators={"e": silent}), tmp_path).failures.empty


@pytest.mark.parametrize(
    ("platform", "line"),
    [
        ("win32", r'show outputs\s "my work" n=1,2'),
        ("linux", r"show 'outputs\s' 'my work' n=1,2"),
    ],
)
def test_commands_are_quoted_for_the_shell_of_the_system(platform, line):
    with mock.patch("sys.platform", platform):
        found = platforms.command_line(["show", r"outputs\s", "my work", "n=1,2"])
    assert found == line
