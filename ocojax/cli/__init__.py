"""The `ocojax` command: arguments and files."""

from ocojax.cli.command import main, run

__all__ = ["main", "run"]
