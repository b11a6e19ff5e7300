"""`unbraid completion`: the script that completes commands and options in a shell."""

import click
from click.shell_completion import get_completion_class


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
