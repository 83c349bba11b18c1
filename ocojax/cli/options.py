"""What the commands share: lists of values, how to read a file, and where results go."""

import hashlib
import itertools
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ocojax.report.saving import check_free

if TYPE_CHECKING:
    from ocojax.tables.table import Table

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Several(click.ParamType):
    """Values separated by commas."""

    name = "list"

    def __init__(self, kind: Any) -> None:
        self.kind = click.types.convert_type(kind)

    def convert(self, value: Any, param: Any, ctx: Any) -> list[Any]:
        parts = (self.kind.convert(part.strip(), param, ctx) for part in value.split(","))
        return list(dict.fromkeys(parts))


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


reading_options = _together(
    click.option(
        "--labels",
        type=Several(str),
        help="The file's columns that are not data, by name or number from 1, or 'none'.  "
        "[default: dates and row numbers]",
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the file names its columns, if in doubt.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="Its decimal mark, if in doubt."),
)
keep_order_option = click.option(
    "--keep-order", is_flag=True, help="Take the rows as they stand, whatever their dates."
)
output_options = _together(
    click.option("--float64", is_flag=True, help="Compute in float64, not float32."),
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder for the results.  [default: a new ocojax-run folder]",
    ),
    click.option("--overwrite", is_flag=True, help="Replace a run that is already in --out."),
)


def read(
    path: Path, options: dict[str, Any], gaps: bool = False, data: Sequence[str] = ()
) -> "Table":
    """Read a file, in order of date if the command has --keep-order, and say what was read."""
    from ocojax.tables.files import read_table
    from ocojax.tables.table import Choices

    choices = Choices(options["labels"], options["header"], options["decimal"], gaps, data)
    table = read_table(path, choices, by_date=options.get("keep_order") is False)
    click.echo(f"{path.name}: {table.description}\n")
    return table


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def out_directory(out: Path | None, names: Iterable[str], overwrite: bool) -> Path:
    """Find out now, and not after a long run, if the results cannot be written."""
    fresh = itertools.chain(["ocojax-run"], (f"ocojax-run-{n}" for n in itertools.count(2)))
    out = out or next(path for path in map(Path, fresh) if not path.exists())
    check_free(out, names, overwrite)
    require_writable("--out", out)
    return out


def require_writable(flag: str, directory: Path) -> None:
    nearest = next(path for path in (directory, *directory.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise click.UsageError(f"{flag} needs {nearest} to be a directory that can be written to")


def refuse_unused(unused: dict[str, str]) -> None:
    """Refuse any of these options that the user gave, with the reason that it would be ignored."""
    context = click.get_current_context()
    for name, reason in unused.items():
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} has no effect {reason}")


def repeating_command(options: dict[str, Any], unused: Iterable[str]) -> str:
    """The command that repeats this run, with every default written out."""
    command = click.get_current_context().command
    words = ["ocojax", str(command.name)]
    for parameter in command.params:
        value = options.get(str(parameter.name))
        if parameter.name in {*unused, "out", "overwrite"} or value is None:
            continue
        if isinstance(parameter, click.Argument):
            words.append(os.path.join(os.curdir, value))
        elif isinstance(value, bool):
            words += parameter.opts[:1] if value else parameter.secondary_opts[:1]
        else:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            words.append(f"{parameter.opts[0]}={text}")
    return shlex.join(words)
