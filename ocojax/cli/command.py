"""The command group, and how its errors reach the user: one line, and a non-zero exit."""

import sys
from collections.abc import Sequence
from typing import NoReturn

import click
import jax

from ocojax.cli.sweep import sweep_command
from ocojax.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def ocojax() -> None:
    """Online convex optimization: regret beside its guarantee."""


ocojax.add_command(sweep_command)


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


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"ocojax: error: {' '.join(message.split())}", err=True)
    sys.exit(status)
