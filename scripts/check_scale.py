"""Check that sweeps survive kills, and measure how their time and memory grow.

python scripts/check_scale.py [kills] [growth]
"""

import multiprocessing
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import header, row, seconds

import ocojax as oco

COMMAND = (
    "sweep --adversaries=coins,attack --sigma=30,300 --seeds=64 --rounds=1e3,1e7 --save-every=0"
)


def kills(count=20):
    """Each kill comes at a random moment shortly after the run has saved something new."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ocojax", *COMMAND.split(), "--out"]
        whole, cut = Path(folder, "whole"), Path(folder, "cut")
        subprocess.run([*command, whole], check=True, stdout=subprocess.DEVNULL)
        for kill in range(count):
            begun = time.time()
            with subprocess.Popen([*command, cut], stderr=subprocess.DEVNULL) as run:
                while run.poll() is None and not any(
                    p.stat().st_mtime > begun for p in cut.glob("*/*.npz")
                ):
                    time.sleep(0.02)
                time.sleep(random.uniform(0, 0.2))
                run.send_signal(signal.SIGKILL if kill % 4 else signal.SIGINT)
            assert run.returncode, "the sweep ended before the last kill: make it longer"
        subprocess.run([*command, cut], check=True, stdout=subprocess.DEVNULL)
        assert (cut / "results.csv").read_bytes() == (whole / "results.csv").read_bytes()
    print(f"After {count} kills, results.csv is the same to the byte.")


def measure(dim, seeds, rounds, file):
    losses = oco.StreamedLosses(file) if file else oco.adversaries.CoinFlips(dim)

    def sweep(rounds):
        sigmas = np.geomspace(10, 300, 8)
        return oco.sweep(
            oco.FTRL(oco.Entropy()), losses, sigma=sigmas, seeds=seeds, rounds=rounds
        ).regret

    sweep(4096)
    return seconds(lambda: sweep(rounds)), resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss // 1024


def growth():
    header("losses", "d", "seeds x sigmas", "rounds", "s", "ns an entry", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "losses.npy")
        np.lib.format.open_memmap(file, "w+", np.float32, (10**7, 64))[::1000] = np.arange(64) / 64
        cases = [
            (64, 32, 61_000),
            (640, 32, 61_000),
            (64, 320, 61_000),
            (64, 32, 610_000),
            (64, 32, 6_110_000),
        ]
        for case in [
            *((*case, None) for case in cases),
            (64, 1, 10**5, file),
            (64, 1, 10**7, file),
        ]:
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                taken, peak = pool.apply(measure, case)
            dim, seeds, rounds, source = case
            each = 1e9 * taken / (8 * dim * seeds * rounds)
            row(
                "a file" if source else "coins",
                dim,
                f"{seeds} x 8",
                f"{rounds:,}",
                f"{taken:.2f}",
                f"{each:.2f}",
                peak,
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("growth", "kills"):
        {"kills": kills, "growth": growth}[part]()
