"""A sweep's arguments, as labelled axes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from ocojax.adversaries import Adversary
from ocojax.core import checks
from ocojax.core.module import Module, brief
from ocojax.learners import Learner

TUNED = "tuned"
MAX_RUNS = 50_000_000
_BYTES_PER_RUN = 34  # Five figures, as the tiles return them and as the grid holds them.
M = TypeVar("M", bound=Module)


def labelled(name: str, given: M | Sequence[M] | Mapping[str, M], kind: type) -> dict[str, M]:
    """One item, a list, or a dict of them, as a dict from distinct labels."""
    if isinstance(given, Mapping):
        labels, items = [str(label) for label in given], list(given.values())
    else:
        items = list(given) if isinstance(given, Sequence) else [given]
        labels = []
    if not items:
        raise ValueError(f"{name} is empty")
    for item in items:
        if not isinstance(item, kind):
            hint = "; wrap an array of losses in LinearLosses" if kind is Adversary else ""
            raise TypeError(f"{name} must hold {kind.__name__}s, got {type(item).__name__}{hint}")
    return dict(zip(_distinct(labels or _labels(items)), items, strict=True))


def _labels(items: list[M]) -> list[str]:
    """Class names, with the settings in which items of the same name differ."""
    names = [_name(item) for item in items]
    if len(set(names)) == len(names):
        return names
    settings = [{key: brief(value) for key, value in _settings(item).items()} for item in items]
    values: dict[tuple[str, str], set[str]] = {}
    for name, own in zip(names, settings, strict=True):
        for key, value in own.items():
            values.setdefault((name, key), set()).add(value)
    return [
        " ".join([name, *(f"{k}={v}" for k, v in own.items() if len(values[name, k]) > 1)])
        for name, own in zip(names, settings, strict=True)
    ]


def _name(item: Module) -> str:
    parts = [_name(part) for part in item.fields.values() if isinstance(part, Module)]
    return type(item).__name__ + (f"({', '.join(parts)})" if parts else "")


def _settings(item: Module) -> dict[str, Any]:
    """The plain fields of a module and of the modules within it, bar stored data."""
    found: dict[str, Any] = {}
    for key, value in item.fields.items():
        if isinstance(value, Module):
            found |= _settings(value)
        elif not any(isinstance(leaf, jax.Array) and leaf.ndim for leaf in jax.tree.leaves(value)):
            found[key] = value
    return found


def _distinct(labels: list[str]) -> list[str]:
    totals, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(label if totals[label] == 1 else f"{label} #{seen[label]}")
    return numbered


def with_fields(item: M, values: Mapping[str, Any]) -> M:
    """`item` with every field of those names set, at any depth."""
    changes = {
        key: values[key] if key in values else with_fields(old, values)
        for key, old in item.fields.items()
        if key in values or (isinstance(old, Module) and values.keys() & _settings(old).keys())
    }
    return item.replace(**changes) if changes else item


def fields(over: Mapping[str, Any] | None, items: list[Any], taken: set[str]) -> dict[str, list]:
    known = {name for item in items for name in _settings(item)} - taken
    if any(isinstance(item, Learner) and not item.domain.bounded for item in items):
        known.add("radius")
    axes = {}
    for name, values in (over or {}).items():
        if name not in known:
            raise ValueError(f"over cannot sweep {name!r}; the fields here are {sorted(known)}")
        axes[name] = _listed(f"over[{name!r}]", values)
    return axes


def sigmas(given: Any) -> list[float | str]:
    values = _listed("sigma", given)
    words = {value for value in values if isinstance(value, str)} - {TUNED}
    if words:
        raise ValueError(f"sigma must hold numbers or {TUNED!r}, got {words.pop()!r}")
    checks.numbers(
        "sigma", [v for v in values if v != TUNED], "positive and finite", lambda x: x > 0
    )
    return [value if value == TUNED else float(value) for value in values]


def check_size(entries: int) -> None:
    if entries > MAX_RUNS:
        raise ValueError(
            f"the grid has {entries:,} entries, whose results alone need "
            f"{entries * _BYTES_PER_RUN / 1e9:,.1f} GB, and the limit is {MAX_RUNS:,}: "
            "ask for fewer seeds, sigmas or horizons, or split the seeds among several sweeps"
        )


def seeds(given: int | Sequence[int]) -> list[int]:
    if np.ndim(given) == 0:
        count = checks.integer("seeds", given, most=2**63)
        check_size(count)
        return list(range(count))
    return [checks.integer("each seed", seed, 0, 2**31 - 1) for seed in _listed("seeds", given)]


def horizons(given: Any, adversaries: dict[str, Adversary]) -> list[int]:
    lengths = {label: adversary.length for label, adversary in adversaries.items()}
    if given is None:
        given = next(iter(lengths.values()))
        if given is None or len(set(lengths.values())) > 1:
            raise ValueError(
                "sweep needs rounds, such as rounds=[100, 1000], unless every adversary holds "
                "stored data of one length"
            )
    rounds = [checks.integer("rounds", n) for n in _listed("rounds", given)]
    for label, length in lengths.items():
        if length is not None and max(rounds) > length:
            raise ValueError(f"rounds goes up to {max(rounds)}, but {label} holds only {length}")
    return rounds


def _listed(name: str, given: Any) -> list[Any]:
    if isinstance(given, np.ndarray | jax.Array | np.generic):
        given = given.tolist()
    values: list[Any] = list(given) if isinstance(given, list | tuple | range) else [given]
    if not values:
        raise ValueError(f"{name} is empty")
    values = [v.item() if getattr(v, "shape", None) == () else v for v in values]
    if not all(np.isscalar(value) for value in values):
        raise ValueError(f"{name} must be one value or a flat list of them, got {given!r}")
    return values
