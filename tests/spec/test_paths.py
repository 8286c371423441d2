from pathlib import Path

import pytest

from simkit._spec.paths import shareable_file, without_local_paths


@pytest.mark.parametrize(
    ("text", "shortened"),
    [
        ('File "/home/ann/my work/fit.py", line 3', 'File "fit.py", line 3'),
        ("no rows in /home/ann/my work/data/a.csv.", "no rows in data/a.csv."),
        ("cannot list '/home/ann/my work'", "cannot list '.'"),
        ("/home/ann/my work/.venv/lib/site-packages/numpy/x.py:7", "site-packages/numpy/x.py:7"),
        ("see /home/ann/notes/a.txt, or /home/ann", "see ~/notes/a.txt, or ~"),
        ("see /home/anna/a.txt", "see .../a.txt"),
        ("open('/mnt/the lab/a.csv')", "open('.../a.csv')"),
        ('File "C:\\Users\\Ann\\fit.py", line 3', 'File ".../fit.py", line 3'),
        (r"no rows in \\lab\ann\a.csv", "no rows in .../a.csv"),
        (r"open('\\\\lab\\ann smith\\a.csv')", "open('.../a.csv')"),
        ("/old place/fit.py:12", ".../fit.py:12"),
        ("file:///mnt/lab/a.db is locked", "file://.../a.db is locked"),
    ],
)
def test_paths_are_shortened_once(text, shortened, monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    project = Path("/home/ann/my work")
    assert without_local_paths(text, project) == shortened
    assert without_local_paths(shortened, project) == shortened


@pytest.mark.parametrize(
    "text",
    [
        "x / sd / 2",
        "f(x)/total/2",
        "x /n/2",
        "https://scipy.org/doc/a.html",
        "'/'",
        "data/raw/a",
        r"'\\alpha\\beta'",
    ],
)
def test_other_text_is_kept(text):
    assert without_local_paths(text) == text


@pytest.mark.parametrize(
    ("text", "shortened"),
    [
        ("DATA = '/home/ann/my work/a.csv'", "DATA = '.../a.csv'"),
        ("<code>/Users/ann/a.csv</code> and /home/ann", "<code>.../a.csv</code> and ~"),
        ("<p>x</p><mo>/</mo>", "<p>x</p><mo>/</mo>"),
    ],
)
def test_source_and_html_stay_well_formed(text, shortened):
    assert without_local_paths(text) == shortened


def test_a_study_file_counts_from_here_unless_the_way_there_names_the_author(tmp_path, monkeypatch):
    here = tmp_path / "ann/project"
    here.mkdir(parents=True)
    monkeypatch.chdir(here)
    monkeypatch.setenv("HOME", str(tmp_path / "ann"))
    assert shareable_file(str(here / "studies/s.py")) == "studies/s.py"
    assert shareable_file(str(tmp_path / "ann/other/s.py")) == "../other/s.py"
    assert shareable_file("../../bob/s.py") == "s.py"
    assert shareable_file("cover_hart") == "cover_hart"
