"""The `ocojax` command: arguments and files."""

from ocojax.cli.command import main

__all__ = ["main"]
