import subprocess
import sys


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
