"""The command group, and how its errors reach the user: one line, and a non-zero exit."""

import gc
import importlib
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click
import jax
from platformdirs import user_cache_dir

from ocojax.cli.aggregate import aggregate_command
from ocojax.cli.portfolio import portfolio_command
from ocojax.cli.sweep import sweep_command
from ocojax.version import __version__

_CACHE_BYTES = 500_000_000


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def ocojax() -> None:
    """Online convex optimization: regret beside its guarantee."""


for command in (sweep_command, aggregate_command, portfolio_command):
    ocojax.add_command(command)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        ocojax.main(arguments, prog_name="ocojax", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.message)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", 130)
    except (ValueError, OSError, MemoryError, jax.errors.JaxRuntimeError) as error:
        _fail(str(error) or type(error).__name__, 1)


def run() -> None:
    """`main`, in a process that does nothing else."""
    # JAX's own variables, JAX_COMPILATION_CACHE_DIR and JAX_ENABLE_COMPILATION_CACHE, still rule.
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", user_cache_dir("ocojax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    # A folder that cannot be written to costs time, and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    # The figure's library loads while XLA compiles.
    threading.Thread(target=importlib.import_module, args=["matplotlib.figure"]).start()
    # Collecting would only walk the modules again and again, and once more on the way out.
    gc.freeze()
    gc.set_threshold(100_000)
    main()
    gc.freeze()


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"ocojax: error: {' '.join(message.split())}", err=True)
    sys.exit(status)
