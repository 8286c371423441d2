import pytest

from simkit._spec.files import replace_files


def test_no_file_is_replaced_unless_all_could_be_written(tmp_path):
    def fail(path):
        path.write_text("half")
        raise OSError("the disk is full")

    replace_files(tmp_path, {"a": lambda path: path.write_text("old")})
    with pytest.raises(OSError, match="full"):
        replace_files(tmp_path, {"a": lambda path: path.write_text("new"), "b": fail})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
