"""`unbraid demo`: the whole product, on a throwaway homeserver."""

import signal
import sys
import time
from contextlib import suppress

import click


@click.command()
@click.option("--once", is_flag=True, help="Exit after the scripted part, as it does without a terminal.")
def demo(once: bool) -> None:
    """Run the real bot on a throwaway local homeserver, with an invented chat."""
    from rich.console import Console

    from bot.cli.demo.show import Show, stage

    # So that being terminated, or losing the terminal, cleans up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 110)
    console.print("Starting a local Synapse and the bot…")
    with suppress(KeyboardInterrupt), stage() as ready:
        show = Show(ready, console)
        show.play()
        if not once and sys.stdin.isatty() and sys.stdout.isatty():
            show.invite()
            while True:
                time.sleep(3600)
