"""simkit new."""

from pathlib import Path

import pytest

from simkit._cli.finding import shipped, studies_in


def names_in(argument):
    return [study.name for study, _ in studies_in([argument])]


@pytest.mark.slow
def test_the_first_study_runs_with_its_claims_decided_and_its_figure_drawn(tmp_path, simkit):
    assert f"simkit run {Path('lab/mine.py')}" in simkit("new", "lab/mine.py").stdout
    result = simkit("run", "lab/mine.py", "--strict", "--workers", 0)
    assert result.exit_code == 0, result.output
    assert "2 of 2 claims" in result.stdout
    assert (tmp_path / "outputs/mine/figures/errors.png").exists()


@pytest.mark.slow
def test_every_copy_has_its_studies_named_after_its_file(tmp_path, simkit):
    for name, original in shipped().items():
        simkit("new", f"{name}.py", "--like", name)
        expected = [f"my_{each}" for each in names_in(str(original))]
        assert names_in(f"{name}.py") == expected
        copy = (tmp_path / f"{name}.py").read_text()
        assert copy.replace(f'"my_{name}', f'"{name}') == original.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["taken.py"], "exists already"),
        (["mine"], "such as mine.py"),
        (["mine.py", "--like", "cover_heart"], "Did you mean 'cover_hart'?"),
    ],
)
def test_a_mistake_writes_nothing(tmp_path, simkit, arguments, message):
    (tmp_path / "taken.py").write_text("precious")
    result = simkit("new", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
