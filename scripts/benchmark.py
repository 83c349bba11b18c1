"""Time every feature beside its fastest peer, cold and warm, and print the table of docs/speed.md.

    pip install -e ".[bench]"
    python scripts/benchmark.py                       # all of it, in about a quarter of an hour
    python scripts/benchmark.py minimize "Tsallis"    # the rows that match any of these patterns
    python scripts/benchmark.py --worst 20            # no timing: the rows with the least ratios

Each row runs in a new process. Figures gather in a folder, in a file for each version of jax, so a
run in a second environment adds its column. Run it alone on the machine.
"""

import argparse
import json
import multiprocessing
import re
import sys
import traceback
from pathlib import Path

import jax
from benchmarks import fits, games, jobs, optimizers, regularizers, tools
from benchmarks.contest import measure
from benchmarks.timing import header, row

CASES = {
    case.name: case
    for part in (games, regularizers, optimizers, fits, jobs, tools)
    for case in part.CASES
}


def measured(name):
    return measure(CASES[name])


def run(names, file):
    figures, failed = json.loads(file.read_text()) if file.exists() else {}, []
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["ocojax.optim"])
    for name in names:
        figures.pop(name, None)
        try:
            with context.Pool(1) as pool:
                figures[name] = pool.apply_async(measured, [name]).get(timeout=120)
            print(name, *cells([figures[name]]), sep=" | ", file=sys.stderr)
        except Exception:
            failed.append(name)
            traceback.print_exc()
        file.write_text(json.dumps(figures, indent=1))
    return failed


def digits(number, count=2):
    return f"{float(f'{number:.{count}g}'):,g}"


def ratio(figures):
    return figures["theirs"] / figures["ours"]


def cells(versions):
    """The first version's figures, with each version's ratio; bold where ocojax is the slower."""
    first = next(filter(None, versions))
    ratios = [figures and f"{digits(ratio(figures))}x" for figures in versions]
    return [
        first["peer"],
        digits(1e3 * first["ours"]),
        *(f"**{text}**" if text and text.startswith("0") else text or "" for text in ratios),
        f"{first['cold']:.1f}, {first['their_cold']:.1f}",
        first["megabytes"],
    ]


def report(names, folder, worst):
    versions = {file.stem: json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))}
    rows = {name: [figures.get(name) for figures in versions.values()] for name in names}
    names, group = [name for name in names if any(rows[name])], None
    if worst:
        names = sorted(names, key=lambda name: min(map(ratio, filter(None, rows[name]))))[:worst]
    for name in names:
        case = CASES[name]
        if group != (group := "The worst" if worst else case.group):
            print(f"\n### {group}")
            header("feature", "input", "peer", "ms", *versions, "first call, s", "MB")
        row(case.feature, case.size, *cells(rows[name]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=[""], help="regular expressions")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--report", action="store_true", help="only print the figures in --out")
    parser.add_argument("--worst", type=int, help="the same, for the rows with the least ratios")
    options = parser.parse_args()
    names = [name for name in CASES if any(re.search(p, name) for p in options.patterns)]
    options.out.mkdir(parents=True, exist_ok=True)
    timed = [] if options.report or options.worst else names
    failed = timed and run(timed, options.out / f"jax {jax.__version__}.json")
    report(names, options.out, options.worst)
    sys.exit(f"failed: {'; '.join(failed)}" if failed else 0)
