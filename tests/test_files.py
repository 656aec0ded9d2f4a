import os
import stat

import pytest

from q3bsp import InputError
from q3bsp.files import read_file, write_file
from q3bsp.formats.lin import write_lin


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    target = tmp_path / "a.bsp"
    target.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        write_file(target, b"new")
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() == b"old"


def test_an_error_names_the_target_and_not_the_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        write_file(tmp_path / "missing" / "a.bsp", b"")
    assert error.value.filename == str(tmp_path / "missing" / "a.bsp")


def test_a_link_and_the_permissions_survive(tmp_path):
    target, link = tmp_path / "a.bsp", tmp_path / "link.bsp"
    target.touch(0o600)
    link.symlink_to(target)
    write_file(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_reading_has_a_limit_and_clear_errors(tmp_path):
    (file := tmp_path / "a.bsp").write_bytes(b"12345")
    assert read_file(file, 5) == b"12345"
    with pytest.raises(InputError, match="the limit is 4"):
        read_file(file, 4)
    with pytest.raises(InputError, match=r"b\.bsp: cannot read it: No such file"):
        read_file(tmp_path / "b.bsp", 5)


def test_a_trail_is_one_point_a_line():
    assert write_lin([(1, -2.5, 3), (1e-7, 0, 131072)]) == (
        b"1.000000 -2.500000 3.000000\n0.000000 0.000000 131072.000000\n"
    )
