"""Sweeps on every path, on several devices and hosts, from disk, and after a kill."""

import errno
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ocojax as oco
from ocojax.adversaries import Attack, CoinFlips, streamed
from ocojax.sweeps import runner, tiles

HEDGE = oco.FTRL(oco.Entropy(3))
LOSSES = np.random.default_rng(0).random((1000, 5), np.float32)
GRID = {"sigma": [1, 3, 10, 30], "seeds": 5, "rounds": [70, 700]}
SCRIPT = f"""
import sys, jax, numpy as np
jax.config.update("jax_num_cpu_devices", int(sys.argv[1]))
if len(sys.argv) > 3:
    local = dict(coordinator_bind_address=sys.argv[3], cluster_detection_method="deactivate")
    jax.distributed.initialize(sys.argv[3], 2, int(sys.argv[4]), **local)
import ocojax as oco
from ocojax.sweeps import runner, tiles
runner._CHUNK_ROUNDS, advance, calls = 64, tiles.advance, []

def watched(*arguments):
    tile = advance(*arguments)
    assert any(len(x.devices()) > 1 and not x.is_fully_replicated for x in tile.leaves)
    calls.append(1)
    if len(calls) == 2:
        raise KeyError
    return tile

tiles.advance = watched
stored = oco.LinearLosses(np.random.default_rng(0).random((1000, 5), np.float32))
for _ in range(2):
    try:
        players = oco.FTRL(oco.Entropy()), [oco.adversaries.CoinFlips(5), stored]
        grid = oco.sweep(*players, **{GRID}, checkpoint=sys.argv[2], save_every=0)
    except KeyError:
        pass
np.save(f"{{sys.argv[2]}}/{{jax.process_index()}}.npy", grid.regret)
"""


@pytest.fixture(scope="module")
def expected():
    return oco.sweep(HEDGE, [CoinFlips(5), oco.LinearLosses(LOSSES)], **GRID).regret


@pytest.mark.parametrize("path", ["long-blocks", "rounds", "unrolled"])
def test_every_path_gives_the_same_sweep(expected, path):
    assert_allclose(
        oco.sweep(HEDGE, CoinFlips(5), path=path, **GRID).regret, expected[:1], 1e-5, 1e-4
    )


@pytest.mark.optimized
@pytest.mark.parametrize("sigma", [1.0, 800.0])
def test_long_blocks_are_as_exact_over_ten_million_rounds(sigma):
    noise, learner = oco.adversaries.GaussianNoise(4, mean=0.5), HEDGE.with_sigma(sigma)
    found = oco.play(learner, noise, 10**7, jax.random.key(0), path="long-blocks")
    with jax.enable_x64(True):
        exact = oco.play(learner, noise, 10**7, jax.random.key(0))
    assert_allclose([found.regret, found.bound], [exact.regret, exact.bound], 1e-4)


def test_what_cannot_be_done_is_refused_at_once():
    for adversary, options, message in [
        (Attack(5), {"path": "blocks"}, "needs linear losses that ignore the learner"),
        (CoinFlips(5), {"rounds": 2**31}, "rounds must be between"),
        (CoinFlips(5), {"seeds": 10**10}, "340.0 GB.*fewer seeds"),
        (CoinFlips(10**6), {"memory": 1e-3}, "raise memory"),
        (CoinFlips(300), {"memory": 1e-3, "switches": 500}, "raise memory"),
    ]:
        with pytest.raises(ValueError, match=message):
            oco.sweep(HEDGE, adversary, **GRID | options)


def test_a_small_memory_budget_only_cuts_more_tiles(expected, monkeypatch):
    advance, sizes = tiles.advance, []

    def measured(*arguments):
        sizes.append(advance.lower(*arguments).compile().memory_analysis().temp_size_in_bytes)
        return advance(*arguments)

    monkeypatch.setattr(tiles, "advance", measured)
    assert_allclose(
        oco.sweep(HEDGE, CoinFlips(5), memory=1e-4, **GRID).regret, expected[:1], 1e-5, 1e-4
    )
    assert len(sizes) >= 10
    assert max(sizes) < 1e5


def test_three_devices(expected, tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT, "3", tmp_path], check=True)
    assert_allclose(np.load(tmp_path / "0.npy"), expected, 1e-5, 1e-4)


def test_two_processes_on_loopback(expected, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    plain = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    hosts = [
        subprocess.Popen([sys.executable, "-c", SCRIPT, "1", tmp_path, address, n], env=plain)
        for n in "01"
    ]
    try:
        assert [host.wait(150) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    for host in "01":
        assert_allclose(np.load(tmp_path / f"{host}.npy"), expected, 1e-5, 1e-4)


def test_streamed_losses_give_the_loaded_ones_results(tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "WINDOW_ENTRIES", 1500)
    np.save(tmp_path / "losses.npy", LOSSES)
    asked = {"sigma": [2, "tuned"], "rounds": [300, 1000]}
    loaded = oco.sweep(HEDGE, oco.LinearLosses(LOSSES), **asked)
    for losses in (
        oco.StreamedLosses(tmp_path / "losses.npy"),
        oco.LinearLosses(iter(np.array_split(LOSSES, 7))),
    ):
        assert_allclose(oco.sweep(HEDGE, losses, **asked).regret, loaded.regret, 1e-5)
    options = {"checkpoints": [300, 650], "keep_decisions": True}
    whole, parts = (
        oco.play(HEDGE, each, 700, **options) for each in (oco.LinearLosses(LOSSES), losses)
    )
    assert_allclose(parts.curve.regret, whole.curve.regret, 1e-5)
    assert_allclose(parts.decisions, whole.decisions, 0, 1e-5)
    assert_allclose(
        oco.play(HEDGE, losses, state=parts.state).regret,
        oco.play(HEDGE, oco.LinearLosses(LOSSES)).regret,
        1e-5,
    )
    with pytest.raises(ValueError, match=r"losses\[1000, 0\] is nan"):
        oco.sweep(HEDGE, oco.StreamedLosses([LOSSES, np.nan * LOSSES[:1]]))
    with pytest.raises(ValueError, match="chunk 1 has shape"):
        oco.StreamedLosses([LOSSES, LOSSES[:, :2]])


def test_a_sweep_goes_on_after_full_disks_and_refuses_what_does_not_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_CHUNK_ROUNDS", 64)
    sweep = lambda **changes: oco.sweep(HEDGE, CoinFlips(5), **GRID | changes, save_every=0)  # noqa: E731
    whole, fsync, attempts = sweep(), os.fsync, 0
    while True:
        room, attempts = iter(range(2)), attempts + 1

        def fill(descriptor, room=room):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fill)
        try:
            resumed = sweep(checkpoint=tmp_path)
            break
        except OSError:
            assert attempts < 50
    assert attempts > 2
    assert_array_equal(resumed.regret, whole.regret)

    def files():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    tile = tmp_path / "tile-0.npz"
    before = files()
    with pytest.raises(ValueError, match="other seeds"):
        sweep(checkpoint=tmp_path, seeds=6)
    assert files() == before
    tile.write_bytes(before["tile-0.npz"][:500])
    with pytest.raises(ValueError, match=r"tile-0\.npz is damaged"):
        sweep(checkpoint=tmp_path)
    manifest = json.loads(before["manifest.json"])
    manifest["tiles"][0][2] += 1
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=r"manifest\.json is damaged"):
        sweep(checkpoint=tmp_path)
    assert tile.read_bytes() == before["tile-0.npz"][:500]


def test_a_checkpoint_tells_functions_apart_and_costly_rounds_save_early(tmp_path, monkeypatch):
    advance, strides = tiles.advance, []
    monkeypatch.setattr(
        tiles, "advance", lambda *given: strides.append(given[4]) or advance(*given)
    )

    def sweep(scale):
        losses = oco.Losses(lambda w, x: scale * (w @ x) ** 2, LOSSES, 5)
        return oco.sweep(HEDGE, losses, comparator=np.full(5, 0.2), checkpoint=tmp_path).regret

    assert sweep(1.0) == sweep(1.0)
    assert strides[0] == 1 < sum(strides) == 8
    with pytest.raises(ValueError, match="other adversaries or losses"):
        sweep(100.0)


@pytest.mark.optimized
def test_the_same_command_goes_on_after_a_kill(tmp_path):
    command = [
        sys.executable,
        "-m",
        "ocojax",
        "sweep",
        "--adversaries=coins",
        "--sigma=100,1000",
        "--seeds=16",
        "--rounds=1e7",
        "--save-every=0",
    ]
    with subprocess.Popen(command, cwd=tmp_path) as first:
        while not list(tmp_path.glob("*/tile-*.npz")) and first.poll() is None:
            time.sleep(0.01)
        first.kill()
    assert not (tmp_path / "ocojax-run").exists()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["ocojax-run"]
    found = np.genfromtxt(tmp_path / "ocojax-run" / "results.csv", delimiter=",", names=True)[
        "regret"
    ]
    assert_allclose(
        found[3],
        oco.play(HEDGE.with_sigma(100), CoinFlips(16), 10**7, jax.random.key(3)).regret,
        1e-5,
    )


def test_the_gpu_script_passes_its_checks_at_the_small_size():
    script = Path(__file__).parents[1] / "scripts" / "benchmark_gpu.py"
    printed = subprocess.check_output([sys.executable, script, "--small"], text=True)
    assert printed.count("x |") == 4
