"""Opening inputs with clear errors, and writing outputs that appear whole or not at all."""

import errno
import fcntl
import hashlib
import lzma
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib
from xopen import xopen

from brimstone.core.errors import BrimstoneError, InputError, OptionError
from brimstone.core.progress import say

StrPath = str | os.PathLike[str]

UNFINISHED_PREFIX = ".unfinished-"
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_QUICK_TO_HASH = 20_000_000
_DAMAGE: tuple[Any, ...] = (
    EOFError,
    igzip.BadGzipFile,
    isal_zlib.error,
    lzma.LZMAError,
    zlib.error,
)


def cache_folder() -> Path:
    """Where compiled kernels go, and the indexes of references in read-only folders."""
    if chosen := os.environ.get("BRIMSTONE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "brimstone"


def is_writable(folder: Path) -> bool:
    """Whether files may be made in a folder. Its mode counts even for root."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)


def nearest_existing(folder: Path) -> Path:
    """The folder, or else the one in which it would be made."""
    folder = folder.absolute()
    return next(it for it in (folder, *folder.parents) if it.exists())


def digest_file(path: Path) -> str:
    """A short name for a file's content. That of a large file is kept until the file is touched."""
    status = check_file(path).stat()
    if status.st_size < _QUICK_TO_HASH:
        return _hash(path)
    stamp = f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    kept = cache_folder() / "digests" / stamp
    with suppress(OSError):
        if digest := kept.read_text():  # A power cut may leave it empty.
            return digest
    say(f"Reading {path} once, to know it by its content.")
    digest = _hash(path)
    with suppress(OSError), atomic_output(kept) as unfinished:
        unfinished.write_text(digest)
    return digest


def _hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:20]


def check_input(path: StrPath) -> Path:
    """Refuse a path that is missing, a folder, unreadable or empty. Pipes pass."""
    path = Path(path)
    if not path.exists():
        raise InputError(path, "no such file", "Check the path.")
    if path.is_dir():
        raise InputError(path, "this is a folder", "Name a file.")
    if not os.access(path, os.R_OK):
        raise InputError(path, "permission to read is denied", "Ask its owner for access.")
    status = path.stat()
    if stat.S_ISREG(status.st_mode) and status.st_size == 0:
        raise InputError(path, "the file is empty", "Copy or make it again.")
    return path


def check_file(path: StrPath) -> Path:
    """`check_input` for what is read more than once, and so can't be a pipe."""
    if not (path := check_input(path)).is_file():
        raise InputError(path, "this input can't come through a pipe", "Save it as a file.")
    return path


def check_output(output: StrPath, inputs: Iterable[StrPath]) -> Path:
    """Refuse, before any long work, an output that can't be written or that is an input."""
    output = Path(output)
    refuse_standard_output(output)
    if output.is_dir():
        raise OptionError(f"{output} is a folder. Name a file to write.")
    if output.exists() and not output.is_file():
        raise OptionError(f"{output} is a device or a pipe. Name a file to write.")
    if output.exists() and any(Path(path).exists() and output.samefile(path) for path in inputs):
        raise OptionError(f"{output} is also an input, and would be lost. Choose another output.")
    nearest = nearest_existing(output.parent)
    if not nearest.is_dir() or not is_writable(nearest):
        raise OptionError(f"{output} can't be written in {nearest}. Choose another folder.")
    return output


def refuse_standard_output(output: StrPath) -> None:
    """To other programs `-` is standard output, so a file of that name would be a surprise."""
    if Path(output) == Path("-"):
        raise OptionError("- stands for standard output, which this can't write to. Give a path.")


@contextmanager
def open_input(path: StrPath) -> Iterator[IO[bytes]]:
    """Read a file's bytes, decompressed if its content, not its name, says so."""
    path = check_input(path)
    try:
        # Opened by descriptor, so that xopen has no suffix to go by.
        with (
            os.fdopen(os.open(path, os.O_RDONLY), "rb") as raw,
            xopen(raw, "rb", threads=0) as stream,
        ):
            yield stream
    except Exception as error:
        if not _is_damage(error):
            raise
        raise InputError(
            path,
            f"the compressed data are cut short or damaged ({error})",
            "Copy or download the file again.",
        ) from error


def _is_damage(error: Exception) -> bool:
    # bzip2 has no error class of its own, and zstd's lives in another module in each Python.
    by_bzip2 = isinstance(error, OSError) and str(error) == "Invalid data stream"
    return isinstance(error, _DAMAGE) or by_bzip2 or type(error).__name__ == "ZstdError"


@contextmanager
def locked(path: Path, *, shared: bool = False, busy: str | None = None) -> Iterator[None]:
    """Hold a lock file, which the system frees even if we are killed.

    If another process holds it, wait; or, given the message `busy`, fail with that. Holders of a
    `shared` lock don't keep each other out.
    """
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with path.open("w+") as lock:  # NFS shares a lock only if the file is open for reading.
        try:
            fcntl.flock(lock, kind | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError as error:
            raise OptionError(busy) from error
        except OSError as error:
            raise InputError(
                path,
                f"its file system can't lock files ({error.strerror})",
                "Use a folder on another file system, or ask for locks to be turned on: "
                "Lustre needs the mount option flock, and NFS its lock service.",
            ) from error
        yield


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder, beside the results where there are any: /tmp is often small or local."""
    if parent is not None:
        parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=UNFINISHED_PREFIX, dir=parent))
    try:
        yield folder
    except Exception as error:
        if not isinstance(error, BrimstoneError):
            _check_room(folder)
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _check_room(folder: Path) -> None:
    """Polars and htslib hide a full disk behind errors of their own, so try a write."""
    try:
        (folder / "room").write_bytes(bytes(1 << 20))
    except OSError as error:
        if error.errno in OUT_OF_SPACE:
            raise OSError(error.errno, error.strerror, str(folder.parent)) from error


@contextmanager
def atomic_output(path: StrPath) -> Iterator[Path]:
    """Yield a path of the same name to write to, and move it into place if all goes well.

    Files written beside it, such as its index, move too, and before it.
    """
    path = Path(path)
    with scratch_folder(path.parent) as folder:
        unfinished = folder / path.name
        yield unfinished
        for made in sorted(folder.iterdir(), key=lambda made: made == unfinished):
            made.replace(path.parent / made.name)
