"""Atomic, durable file replacement."""

import errno
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Windows cannot replace an open file, and virus scanners briefly open every new file.
_RENAME_RETRY_SECONDS = (0.01, 0.1, 0.4, 1.5) if sys.platform == "win32" else ()

if sys.platform == "darwin":
    import fcntl


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path`, with its permissions, if the block succeeds.

    After a crash or a power failure, `path` holds either the old contents or the new contents.
    An OSError from creating, writing or renaming the temporary file names `path`.
    """
    target = _resolve_target(path)
    with _create_temporary_file(target) as file:
        yield file
        file.flush()
        sync_file(file.fileno())
        file.close()
        _rename_with_retries(Path(file.name), target)
        sync_directory(target.parent)


def check_writable(path: Path, inputs: list[Path]) -> None:
    """Raise ValueError if `write_atomically(path)` would fail or replace one of `inputs`."""
    target = _resolve_target(path)
    if target.exists() and any(target.samefile(source) for source in inputs):
        raise ValueError(f"{path} is the input; choose another output")
    try:
        with _create_temporary_file(target):
            if target.exists():
                target.open("ab").close()  # Fails on Windows while another program has it open.
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


def sync_file(descriptor: int) -> None:
    """Flush an open file to permanent storage."""
    if sys.platform == "darwin":  # On macOS, fsync does not flush the drive's cache.
        with suppress(OSError):  # Network file systems support only fsync.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_directory(directory: Path) -> None:
    """Make a rename in `directory` durable where that is supported, which excludes Windows."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _resolve_target(path: Path) -> Path:
    """Follow symbolic links, and reject a target that must not be replaced."""
    target = path.resolve()
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: not a regular file")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"cannot write {path}: the file is read-only")
    return target


@contextmanager
def _create_temporary_file(target: Path) -> Iterator[BinaryIO]:
    """Yield a new file beside `target`, and delete it afterward unless it was renamed.

    `tempfile` is unsuitable because its files ignore the umask and are readable only by the owner.
    """
    path = target.with_name(f".thetalink-{os.urandom(8).hex()}")
    target_stat = target.stat() if target.exists() else None
    mode = 0o600 if target_stat else 0o666
    try:
        # Given a write-only file, numpy.save calls C's fwrite and discards errno on failure.
        with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            try:
                if target_stat:
                    _copy_permissions(target_stat, file.fileno())
                yield file
            finally:
                with suppress(OSError):  # On a full disk this would mask the first error.
                    file.close()
                path.unlink(missing_ok=True)
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(path):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error


def _copy_permissions(source_stat: os.stat_result, descriptor: int) -> None:
    if sys.platform != "win32":  # On Windows a new file inherits its directory's permissions.
        mode = stat.S_IMODE(source_stat.st_mode)
        if os.fstat(descriptor).st_gid != source_stat.st_gid:
            try:
                os.fchown(descriptor, -1, source_stat.st_gid)
            except OSError:  # The group differs, so it gets no more access than other users.
                mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        with suppress(PermissionError):  # FAT and some network file systems have no permissions.
            os.fchmod(descriptor, mode)


def _rename_with_retries(source: Path, target: Path) -> None:
    for delay in _RENAME_RETRY_SECONDS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay)
    source.replace(target)
