import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from elsewhen_files.output import replacing, write_atomically
from elsewhen_spi import InputError

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_text_is_utf8_and_missing_folders_are_made(tmp_path):
    path = tmp_path / "a" / "b" / "out.txt"
    write_atomically(path, "Zoë\n")
    assert path.read_bytes() == b"Zo\xc3\xab\n"
    assert os.listdir(path.parent) == ["out.txt"]


def test_the_old_file_stays_until_the_block_ends(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"


def test_an_interrupted_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        temporary.with_name("out-journal").write_text("side file")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == ["out"]


@posix
def test_a_link_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o640)


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        write_atomically(pipe, "through")
        assert received.result(timeout=30) == "through"
    assert pipe.is_fifo()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(InputError, match="this is a folder"):
        write_atomically(tmp_path, "x")
    with pytest.raises(InputError, match="is a file, not a folder"):
        write_atomically(tmp_path / "file" / "out", "x")
    assert (tmp_path / "file").read_text() == "kept"
