"""Most tests wait on XLA's optimizer, and do not depend on it, so they go without.

Those marked `optimized` get the code that users do, and `pytest --optimized` gives it to all.
"""

import jax
import pytest
from jax._src import compiler

_QUICK = {"xla_backend_optimization_level": 0, "xla_cpu_parallel_codegen_split_count": 1}
if jax.__version_info__ < (0, 11):
    _QUICK["xla_cpu_use_fusion_emitters"] = False
_usual_options = compiler.get_compile_options


def _quick_options(*arguments, env_options_overrides=None, **named):
    overrides = {**(env_options_overrides or {}), **_QUICK}
    return _usual_options(*arguments, env_options_overrides=overrides, **named)


def pytest_addoption(parser):
    parser.addoption("--optimized", action="store_true", help="compile every test as for users")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("optimized") is None)


def pytest_runtest_setup(item):
    optimized = item.config.getoption("optimized") or item.get_closest_marker("optimized")
    wanted = _usual_options if optimized else _quick_options
    if compiler.get_compile_options is not wanted:
        compiler.get_compile_options = wanted
        jax.clear_caches()


def pytest_configure(config: pytest.Config):
    config.addinivalue_line("markers", "optimized: compiled with XLA's usual optimizations")
