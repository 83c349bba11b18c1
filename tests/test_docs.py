"""Each page's code blocks, run in order in one folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest

from ocojax.cli import main
from ocojax.cli.command import ocojax

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
}
# A block of text is the file that the line before it names.
BLOCKS = re.compile(r"(?:`([\w.]+)`[^`\n]*\n\n)?```(python|sh|text)\n(.*?)```", re.S)


def run_command(line):
    """Of a command that installs, tests or times, only the files that it names are checked."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["ocojax"]:
        main(words[1:])
    elif words[:2] == ["srun", "ocojax"]:
        ocojax.get_command(click.Context(ocojax), words[2]).make_context(words[2], words[3:])
    else:
        assert all((ROOT / word).exists() for word in words if word.endswith(".py"))


@pytest.mark.parametrize(
    "page", sorted(page for page, text in PAGES.items() if BLOCKS.search(text))
)
def test_the_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers = np.random.default_rng(0).random((50, 3))
    for name in ("losses.csv", "prices.csv"):
        np.savetxt(name, numbers + 1, delimiter=",", header="a,b,c", comments="")
    namespace = {"__name__": __name__}
    for name, language, block in BLOCKS.findall(PAGES[page]):
        if language == "python":
            exec(block, namespace)
        elif language == "text":
            Path(name).write_text(block)
        else:
            for line in block.splitlines():
                run_command(line)


def test_the_readme_links_to_every_page_and_to_nothing_absent():
    links = set(re.findall(r"\]\(([^)#]+)", PAGES["README.md"]))
    assert all((ROOT / link).exists() for link in links)
    unlisted = {page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in links}
    assert unlisted == {"index.md", "api.md"}


def test_a_row_of_the_benchmark(tmp_path):
    command = [sys.executable, ROOT / "scripts" / "benchmark.py", "conjugate_grad: Entropy, 47"]
    printed = subprocess.check_output([*command, "--out", tmp_path], text=True)
    assert re.search(r"\| Entropy \| 47 \| jit \| [\d.]+ \| \**[\d.]+x", printed)
