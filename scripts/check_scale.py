"""Check that sweeps survive kills, and measure how their time, memory and error grow.

python scripts/check_scale.py [kills] [growth] [accuracy]
"""

import multiprocessing
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from benchmarks.hedge_peers import scan_once
from benchmarks.timing import header, peak_megabytes, row, seconds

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
    return seconds(lambda: sweep(rounds)), peak_megabytes()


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


def accuracy():
    header("sigma", "regret", "relative error", "that of a plain scan")
    losses = np.random.default_rng(0).random((10**7, 8), np.float32)
    for sigma in (1.0, 30.0, 775.0):
        with jax.enable_x64(True):
            exact = float(scan_once(sigma, losses.astype(np.float64)))
        ours = oco.play(oco.FTRL(oco.Entropy(sigma)), oco.LinearLosses(losses)).regret
        errors = [abs(float(regret) / exact - 1) for regret in (ours, scan_once(sigma, losses))]
        row(f"{sigma:g}", f"{exact:.2f}", *(f"{error:.0e}" for error in errors))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (growth, kills, accuracy)}
    for part in sys.argv[1:] or parts:
        parts[part]()
