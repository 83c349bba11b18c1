"""Run every experiment, and exit with status 1 if any claim fails.

    python scripts/run_experiments.py [--size full] [--out FOLDER]

The arguments go to each experiment.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "experiments"


def status(script):
    return subprocess.run([sys.executable, script, *sys.argv[1:]]).returncode


if __name__ == "__main__":
    scripts = sorted(set(FOLDER.glob("*.py")) - {FOLDER / "harness.py"})
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        failed = [
            script.stem
            for script, code in zip(scripts, pool.map(status, scripts), strict=True)
            if code
        ]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
