"""What `simkit run` and `simkit show` print."""

from pathlib import Path

import pytest
import toys

QUICK = "--workers", 0, "--no-report"
PLAIN = """
    import simkit as sk

    def study(name, *claims, levels=2):
        return sk.Study(
            name, grid={"n": list(range(levels))}, dgp=lambda n: {"x": n}, replicates=2,
            claims=claims,
        )

    true = sk.claims.less_than("true", lambda s: s.n, 5)
    false = sk.claims.less_than("false", lambda s: s.n, -1)
"""


def test_several_studies_are_counted_and_close_with_their_total(tmp_path, simkit):
    mistaken = "sk.claims.less_than('typo', lambda s: s.y, 0)"
    studies = f"all = [study('a', true, false), study('b', {mistaken}), study('c', true)]"
    toys.write(tmp_path / "s.py", f"{PLAIN}\n    {studies}")
    result = simkit("run", "s.py", *QUICK)
    assert result.exit_code == 2
    assert "[3/3] c: computing" in result.stderr
    assert "MCSE" not in result.stdout
    assert result.output.splitlines()[-1] == (
        "2 of 3 claims came out as expected, 1 the opposite. "
        "1 mistake to fix: see above. Results are in outputs"
    )
    assert result.output.replace("\n", "").isprintable()


@pytest.mark.slow
def test_one_study_closes_with_its_report(tmp_path, simkit):
    toys.write(tmp_path / "s.py", f"{PLAIN}\n    one = study('a', true)")
    last_line = simkit("run", "s.py", "--workers", 0).output.splitlines()[-1]
    assert last_line == f"1 of 1 claim came out as expected. Open {Path('outputs/a/report.html')}"
    assert (tmp_path / "outputs/a/report.html").exists()


def test_a_table_fits_the_screen_and_the_rest_comes_on_request(tmp_path, simkit):
    toys.write(tmp_path / "s.py", f"{PLAIN}\n    one = study('a', levels=40)")
    screen = {"COLUMNS": "80", "LINES": "24"}
    lines = simkit("run", "s.py", *QUICK, env=screen).output.splitlines()
    assert 20 <= len(lines) < 24
    assert lines[-1] == f"No claims to judge. Results are in {Path('outputs/a')}"
    assert f"To see all: simkit show {Path('outputs/a')}" in lines

    full = simkit("run", "s.py", "--full", *QUICK, env=screen).stdout
    (tmp_path / "outputs/a/journal.sqlite").unlink()
    for text in (full, simkit("show", "outputs/a", env=screen).stdout):
        first_columns = [line.split()[0] for line in text.splitlines() if line[:1].isdigit()]
        assert first_columns == [str(n) for n in range(40)]
