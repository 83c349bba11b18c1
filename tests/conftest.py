import os
from pathlib import Path

import jax
import pytest

# Silent broadcasting between ranks is how a wrong shape becomes a wrong number.
jax.config.update("jax_numpy_rank_promotion", "raise")
# A command that a test starts leaves nothing in the user's cache.
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture
def compilations():
    """A list that grows by one whenever XLA compiles a program."""
    events = []

    def listen(name, duration, **_):
        if name == "/jax/core/compile/backend_compile_duration":
            events.append(name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)
