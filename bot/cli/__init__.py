"""The `unbraid` command. Each subcommand is a module here with a click command named `command`."""

import importlib
import os
from typing import Any

import click

from models.errors import UnbraidError

_NAMES = (
    "account backfill backup check compare completion demo erase eval export import init login"
    " publish run serve split token train"
)


class _Subcommands(click.Group):
    """Imports only the subcommand that runs, so that `split` never waits for Matrix or SQL to load."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES.split()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = importlib.import_module(f"{__name__}.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UnbraidError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Subcommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="unbraid")
def unbraid() -> None:
    """Split interleaved chat into threads, live on Matrix and Gitter or from a log."""


def main() -> None:
    # The matrices are tiny: more BLAS threads only spin. NumPy reads this when it is first imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    unbraid(prog_name="unbraid")
