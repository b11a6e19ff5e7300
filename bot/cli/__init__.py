"""The `unbraid` command."""

import os
import pkgutil
import time
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from models.errors import UnbraidError

STARTED = time.time()
"""Before the slow imports. On a first run, the bot answers the commands that were sent since."""

_OPERATORS = {
    "init": (".init:init", "Write a config file, log the bot in, and check both."),
    "check": (".check:check", "Try the config, the database and the login."),
    "account": (".account:account", "Log the bot in, or cross-sign its device."),
    "run": (".run:run", "Run the bot and the console."),
    "serve": (".run:serve", "Run the console and the API without the bot."),
    "demo": (".demo:demo", "Run the bot on a throwaway homeserver."),
    "split": (".split:split", "Split chat logs into threads."),
    "import": (".import_:import_logs", "Thread chat logs into the database, or restore an export."),
    "backfill": (".backfill:backfill", "Import the history that the homeserver shows the bot."),
    "export": (".export:export", "Print the history with its threads and ratings."),
    "backup": (".maintenance:backup", "Copy the SQLite database."),
    "erase": (".maintenance:erase", "Erase a person's messages, or a room's history."),
    "publish": (".maintenance:publish", "Let anyone read imported logs on the web."),
    "login": (".access:login", "Print a link that logs in to the console."),
    "token": (".access:token", "Create, list and revoke tokens for the API."),
    "completion": (":completion", "Print the script that completes commands in a shell."),
}
_RESEARCH = {
    "eval": (".research:evaluate", "Measure a model on labelled logs."),
    "train": (".research:train", "Train a model."),
    "compare": (".research:compare", "Compare our design with five published models."),
}
_COMMANDS = _OPERATORS | _RESEARCH
"""For each command, its module and function, and its line in the help."""


class _Subcommands(click.Group):
    """Imports only the subcommand that runs, so that `split` and `--help` never wait for Matrix or SQL."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(__name__ + _COMMANDS[cmd_name][0]) if cmd_name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in (("Commands", _OPERATORS), ("Research commands", _RESEARCH)):
            with formatter.section(title):
                formatter.write_dl([(name, line) for name, (_, line) in commands.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in _COMMANDS if name.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=_COMMANDS[name][1]) for name in names), *options]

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


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes the Tab key complete unbraid's commands.

    \b
    In ~/.bashrc:   eval "$(unbraid completion bash)"
    In ~/.zshrc:    eval "$(unbraid completion zsh)"
    In config.fish: unbraid completion fish | source
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "unbraid", "_UNBRAID_COMPLETE").source())
