import errno
import os
import stat
import sys

import pytest

from thetalink._runtime import atomic_write
from thetalink._runtime.atomic_write import check_writable, write_atomically

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


@pytest.fixture
def existing_file(tmp_path):
    (tmp_path / "tree.csv").write_bytes(b"old")
    return tmp_path / "tree.csv"


def write_file(path, error=None):
    with write_atomically(path) as file:
        file.write(b"new\n")
        if error:
            raise error


def create_failing_function(number):
    def raise_error(*_):
        raise OSError(number, os.strerror(number))

    return raise_error


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_leaves_no_temporary_file(existing_file):
    check_writable(existing_file, [])
    check_writable(existing_file.with_name("other"), [])
    assert read_directory(existing_file.parent) == {"tree.csv": b"old"}
    write_file(existing_file)
    assert read_directory(existing_file.parent) == {"tree.csv": b"new\n"}


def test_interrupt_preserves_existing_file(existing_file):
    with pytest.raises(KeyboardInterrupt):
        write_file(existing_file, KeyboardInterrupt)
    assert read_directory(existing_file.parent) == {"tree.csv": b"old"}


@requires_posix
@pytest.mark.parametrize("statement", ["file.write(bytes(2000))", "np.save(file, np.ones(9999))"])
def test_failed_write_names_path_and_cause(python, existing_file, statement):
    output = python(f"""
        import pathlib, resource
        from thetalink._runtime.atomic_write import write_atomically
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            with write_atomically(pathlib.Path({str(existing_file)!r})) as file:
                {statement}
        except OSError as error:
            print(error.errno, error.filename)
    """)
    assert output == f"{errno.EFBIG} {existing_file.resolve()}"
    assert read_directory(existing_file.parent) == {"tree.csv": b"old"}


def test_errors_name_target_path(tmp_path):
    path = tmp_path / "absent" / "tree.csv"
    with pytest.raises(FileNotFoundError, match=r"tree\.csv"):
        write_file(path)
    with pytest.raises(ValueError, match=r"cannot write .*tree\.csv: No such"):
        check_writable(path, [])


@requires_posix
def test_syncs_file_before_rename_and_directory_after(existing_file, monkeypatch):
    def record_sync(descriptor):
        status = os.fstat(descriptor)
        syncs.append(
            (
                "directory" if stat.S_ISDIR(status.st_mode) else status.st_size,
                existing_file.read_bytes(),
            )
        )

    syncs = []
    monkeypatch.setattr(atomic_write, "sync_file", record_sync)
    write_file(existing_file)
    assert syncs == [(4, b"old"), ("directory", b"new\n")]


@requires_posix
def test_sync_directory_ignores_einval_but_not_eio(tmp_path, monkeypatch):
    monkeypatch.setattr(atomic_write, "sync_file", create_failing_function(errno.EINVAL))
    atomic_write.sync_directory(tmp_path)
    monkeypatch.setattr(atomic_write, "sync_file", create_failing_function(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        atomic_write.sync_directory(tmp_path)


@requires_posix
def test_preserves_permissions_and_symlinks(existing_file):
    new, link = existing_file.with_name("new"), existing_file.with_name("link")
    write_file(new)
    assert new.stat().st_mode == existing_file.stat().st_mode
    existing_file.chmod(0o604)
    link.symlink_to(existing_file)
    write_file(link)
    assert link.is_symlink()
    assert (stat.S_IMODE(existing_file.stat().st_mode), existing_file.read_bytes()) == (
        0o604,
        b"new\n",
    )


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="needs root")
def test_preserves_group_or_removes_its_permissions(existing_file, monkeypatch):
    os.chown(existing_file, -1, 4321)
    existing_file.chmod(0o664)
    write_file(existing_file)
    assert (existing_file.stat().st_gid, stat.S_IMODE(existing_file.stat().st_mode)) == (
        4321,
        0o664,
    )
    monkeypatch.setattr(os, "fchown", create_failing_function(errno.EPERM))
    write_file(existing_file)
    assert stat.S_IMODE(existing_file.stat().st_mode) == 0o644


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows cannot replace an open file")
def test_rename_retries_while_target_is_open(existing_file, monkeypatch):
    with existing_file.open() as reader:
        monkeypatch.setattr(atomic_write.time, "sleep", lambda _: None)
        with pytest.raises(PermissionError):
            write_file(existing_file)
        assert read_directory(existing_file.parent) == {"tree.csv": b"old"}
        monkeypatch.setattr(atomic_write.time, "sleep", lambda _: reader.close())
        write_file(existing_file)
    assert read_directory(existing_file.parent) == {"tree.csv": b"new\n"}
