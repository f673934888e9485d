"""An exclusive file lock that neither outlives its holder nor passes to a forked child."""

import errno
import os
import stat
import sys
from contextlib import suppress
lazy from pathlib import Path

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_open_files: set[LockedFile] = set()


class LockedFile:
    """A regular file that is open for reading and writing, and locked until `close`."""

    def __init__(self, path: Path, *, create: bool) -> None:
        in_use = ValueError(f"checkpoint {path} is in use by another job")
        flags = os.O_RDWR | getattr(os, "O_BINARY", 0) | (os.O_CREAT | os.O_EXCL if create else 0)
        try:
            self.descriptor = os.open(path.resolve(), flags, 0o666)
        except FileExistsError:
            raise in_use from None
        except OSError as error:
            raise ValueError(f"cannot write checkpoint {path}: {error.strerror}") from None
        _open_files.add(self)
        try:
            if not stat.S_ISREG(os.fstat(self.descriptor).st_mode):
                raise ValueError(f"cannot write checkpoint {path}: not a regular file")
            if not _acquire_lock(self.descriptor):
                raise in_use
        except BaseException:
            self.close()
            raise

    @property
    def is_closed(self) -> bool:
        return self not in _open_files

    def close(self) -> None:
        if not self.is_closed and sys.platform != "win32":
            # Closing alone keeps the lock while a forked child has a copy of the descriptor.
            with suppress(OSError):
                fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        self.close_descriptor()

    def close_descriptor(self) -> None:
        """Close this process's descriptor, without releasing a lock that its parent shares."""
        if not self.is_closed:
            _open_files.remove(self)
            os.close(self.descriptor)
            self.descriptor = -1


def _acquire_lock(descriptor: int) -> bool:
    """Return False if the file is already locked. A file system without locks returns True."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


def _close_inherited_files() -> None:
    """A child must not write to its parent's files, or hold their locks if the parent is killed."""
    for file in list(_open_files):
        file.close_descriptor()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_inherited_files)
