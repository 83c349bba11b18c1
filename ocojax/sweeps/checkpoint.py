"""A sweep's progress on disk: a manifest, and a file for each tile that has begun."""

import contextlib
import hashlib
import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from ocojax.report.saving import UNREADABLE, write_atomically
from ocojax.report.settings import describe
from ocojax.sweeps.plan import Job
from ocojax.sweeps.spread import as_first_host

FORMAT = "ocojax sweep checkpoint"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_LOCK = "lock"
# Left by a command that has begun to write its results.
WRITING = "writing"
_PLAINLY = {"adversaries": "adversaries or losses"}


class OtherSweep(ValueError):
    """The folder holds the progress of a sweep with other settings."""


class Saved(NamedTuple):
    blocks: int  # Played so far; -1 once the arrays are the tile's figures.
    layout: str
    arrays: list[np.ndarray]


class Checkpoint(NamedTuple):
    directory: Path
    jobs: list[Job]  # As first planned, whatever the machine is now.
    identity: str
    seconds: float
    writes: bool

    def _path(self, index: int) -> Path:
        return self.directory / f"tile-{index}.npz"

    def load(self, index: int) -> Saved | None:
        if not (path := self._path(index)).exists():
            return None
        try:
            with np.load(path, allow_pickle=False) as stored:
                if stored["identity"] != f"{self.identity} {index}":
                    raise KeyError("identity")
                arrays = [stored[f"arr_{number}"] for number in range(int(stored["count"]))]
                return Saved(int(stored["blocks"]), str(stored["layout"]), arrays)
        except UNREADABLE:
            raise ValueError(
                f"{path} is damaged, or from another sweep: delete it to run that part again"
            ) from None

    def save(self, index: int, saved: Saved) -> None:
        if self.writes:
            about: dict[str, Any] = {
                "identity": f"{self.identity} {index}",
                "count": len(saved.arrays),
            }
            about |= {"blocks": saved.blocks, "layout": saved.layout}
            write_atomically(self._path(index), lambda file: np.savez(file, *saved.arrays, **about))


@contextlib.contextmanager
def opened(
    directory: Path,
    settings: Mapping[str, Any],
    jobs: list[Job],
    seconds: float,
    devices: Sequence[Any],
) -> Iterator[Checkpoint]:
    """Begin a checkpoint, or check the whole of one that is there before anything is written."""
    import filelock

    settings, writes = (
        json.loads(json.dumps(settings, default=describe)),
        jax.process_index() == devices[0].process_index,
    )
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if writes:
            try:
                stack.enter_context(filelock.FileLock(directory / _LOCK, timeout=0))
            except filelock.Timeout:
                raise ValueError(f"another sweep is running in {directory}") from None
        begun = as_first_host(devices, has_begun(directory))
        if begun and (directory / MANIFEST).exists():
            jobs = _planned(directory / MANIFEST, settings)
        elif begun:
            raise ValueError(
                f"{directory} has lost its {MANIFEST}: delete the folder to start again"
            )
        elif writes:
            text = json.dumps(_manifest(settings, jobs), indent=1)
            write_atomically(directory / MANIFEST, lambda file: file.write(text.encode()))
        checkpoint = Checkpoint(
            directory, jobs, _manifest(settings, jobs)["sha256"], seconds, writes
        )
        for index in range(len(jobs)):
            checkpoint.load(index)
        as_first_host(devices, True)
        yield checkpoint


def has_begun(directory: Path) -> bool:
    return any(directory.glob("tile-*.npz"))


def _manifest(settings: Mapping[str, Any], jobs: Sequence[Sequence[int]]) -> dict[str, Any]:
    digest = hashlib.sha256(json.dumps([settings, jobs]).encode()).hexdigest()
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "tiles": jobs,
        "sha256": digest,
    }


def _planned(path: Path, settings: Mapping[str, Any]) -> list[Job]:
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
        sound = version > FORMAT_VERSION or manifest == _manifest(
            manifest["settings"], manifest["tiles"]
        )
    except UNREADABLE:
        sound = False
    if not sound:
        raise ValueError(f"{path} is damaged: delete its folder to start again")
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}, so it needs a newer ocojax")
    for name, value in settings.items():
        if (saved := manifest["settings"].get(name)) != value:
            raise OtherSweep(
                f"{path.parent} holds a sweep with other {_PLAINLY.get(name, name)}, "
                f"{textwrap.shorten(json.dumps(saved), 80)}: ask for the same again, choose "
                "another folder, or delete that one (for the command, pass --overwrite)"
            )
    return [Job(*job) for job in manifest["tiles"]]


def discard(directory: Path) -> None:
    """Remove a checkpoint's own files. If this is cut short, what is left is still a checkpoint."""
    for pattern in ("tile-*.npz*", f"{MANIFEST}*", WRITING, _LOCK):
        for path in directory.glob(pattern):
            path.unlink()
    with contextlib.suppress(OSError):
        directory.rmdir()
