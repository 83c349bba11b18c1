"""One row of the table: ocojax and its peers agree on an answer, and then race.

A contest is a generator. It yields ocojax's call, and then each `Peer`; so no peer has been
imported or run when ocojax's first call and peak memory are measured.
"""

import contextlib
import tempfile
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.timing import first_call, in_turns, peak_megabytes


def close(tolerance):
    """A check that two answers agree, to this share of the largest entry."""

    def check(ours, theirs):
        ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
        np.testing.assert_allclose(ours, theirs, 0, tolerance * np.abs(theirs).max())

    return check


class Peer(NamedTuple):
    name: str
    call: Callable
    agree: Callable = close(1e-3)


class Case(NamedTuple):
    group: str
    feature: str
    size: str
    contest: Callable
    arguments: tuple

    @property
    def name(self):
        return f"{self.group}: {self.feature}, {self.size}"


def case(group, feature, size, contest, *arguments):
    return Case(group, feature, size, contest, arguments)


def sized(*shape):
    return " x ".join(f"{size:,}" for size in shape)


def measure(case):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        contest = case.contest(*case.arguments)
        ours = next(contest)
        cold, answer = first_call(ours)
        megabytes, peers, their_cold = peak_megabytes(), [], []
        for peer in contest:
            first, theirs = first_call(peer.call)
            peer.agree(answer, theirs)
            peers.append(peer)
            their_cold.append(first)
        warm, *others = in_turns(ours, *(peer.call for peer in peers))
    fastest = int(np.argmin(others))
    return {
        "ours": warm,
        "cold": cold,
        "megabytes": megabytes,
        "peer": peers[fastest].name,
        "theirs": others[fastest],
        "their_cold": their_cold[fastest],
    }
