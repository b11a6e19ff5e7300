"""The options with which `split` and `eval` choose how to thread."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from models.message import Message, ThreadedMessage
    from models.model import Model

_MODULES = {"links": "models.threader", "two-pass": "models.negotiation.second_pass"}

model_option = click.option(
    "--model", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Use these weights."
)
method_option = click.option(
    "--method",
    type=click.Choice(list(_MODULES), case_sensitive=False),
    default="links",
    show_default=True,
    help="links: as the bot does. two-pass: Mayfield's sequences, then threads, over the whole log.",
)


def threading_by(method: str) -> Callable[["Model", Iterable["Message"]], Iterator["ThreadedMessage"]]:
    thread_log: Callable[[Model, Iterable[Message]], Iterator[ThreadedMessage]] = import_module(
        _MODULES[method]
    ).thread_log
    return thread_log
