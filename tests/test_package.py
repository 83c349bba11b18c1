import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES
}


def test_importing_is_light_and_changes_nothing():
    script = """
import sys, jax
from jax._src import xla_bridge
settings = dict(jax.config.values)
import ocojax
assert not {"pandas", "matplotlib", "click", "tqdm", "clevercsv", "sklearn"} & set(sys.modules)
assert not xla_bridge.backends_are_initialized()
assert settings.items() <= jax.config.values.items()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("page", [page for page, blocks in EXAMPLES.items() if blocks])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for block in EXAMPLES[page]:
        exec(block, namespace)
    assert "oco" in namespace
