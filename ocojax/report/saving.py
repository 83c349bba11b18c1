"""A run's files: written together, and never over another run's."""

import importlib.metadata
import json
import os
import platform
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import jax

from ocojax.report.settings import describe
from ocojax.version import __version__

FORMAT_VERSION = 1
RECORD = "run.json"
# What reading a damaged archive or record raises.
UNREADABLE = (
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def check_free(directory: Path, names: Iterable[str], overwrite: bool) -> None:
    """Refuse a directory that holds another run."""
    taken = [name for name in (*names, RECORD) if (directory / name).exists()]
    if taken and not overwrite:
        raise FileExistsError(
            f"{directory} already holds {taken[0]}: choose another directory, "
            "or pass --overwrite (in Python, overwrite=True)"
        )


def save_run(
    directory: Path,
    writers: Mapping[str, Callable[[Path], Any]],
    settings: Mapping[str, Any],
    notes: Mapping[str, Any],
    overwrite: bool,
) -> Path:
    """Write each named file, and then the record, so that a directory that has one is complete."""
    check_free(directory, writers, overwrite)
    device = jax.devices()[0]
    record = {
        "format_version": FORMAT_VERSION,
        "notes": notes,
        "settings": settings,
        "versions": {
            "ocojax": __version__,
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in ("jax", "jaxlib", "numpy")},
        },
        "device": {"platform": device.platform, "kind": device.device_kind},
    }
    directory.mkdir(parents=True, exist_ok=True)
    # Nothing is replaced until all the files are written.
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        for name, write in writers.items():
            write(Path(scratch, name))
        text = json.dumps(record, indent=2, default=describe) + "\n"
        Path(scratch, RECORD).write_text(text, encoding="utf-8")
        check_free(directory, writers, overwrite)
        for name in (*writers, RECORD):
            Path(scratch, name).replace(directory / name)
    return directory


def write_atomically(path: Path, write: Callable[[BinaryIO], Any]) -> None:
    """After a crash or a full disk, the file is the old one or the new one, whole."""
    path = path.resolve()
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
