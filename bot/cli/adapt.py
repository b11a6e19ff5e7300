"""`unbraid adapt`: learn one room, from its log or from the database."""

import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli import _options
from bot.cli._logs import logs_argument, one_room_option, rooms_in
from models.errors import UnbraidError

if TYPE_CHECKING:
    from models.adapt import Adaptation

_LABELS = {
    "native": "in native threads",
    "reply": "replies",
    "correction": "corrected",
    "rating": "well rated",
}


@click.command()
@logs_argument
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to write the model: the new one if it is better, else the base. Needed with a LOG.",
)
@click.option("--model", "folder", type=click.Path(path_type=Path), metavar="DIR", help="The base for a LOG.")
@_options.room_option("Needed if there are several.")
@one_room_option
@_options.config_option
def command(
    logs: tuple[str, ...],
    out: Path | None,
    folder: Path | None,
    room: str | None,
    one_room: bool,
    config_file: Path,
) -> None:
    """Learn a room from its native threads, replies, corrections and ratings.

    With a LOG, write a model folder for --model or the config. Without one, learn a room in the database
    and put the result in use there. The newest labels are kept aside, and the new model is taken only if
    it is better on them.
    """
    source = click.get_current_context().get_parameter_source("config_file")
    names_config = source is click.core.ParameterSource.COMMANDLINE
    if logs and names_config:
        raise click.UsageError("Give a LOG or --config, not both.")
    if logs and out:
        _from_log(logs, room, one_room, folder, out)
    elif logs:
        raise click.UsageError("Give --out DIR for a LOG's model. A room in the database takes --room.")
    elif folder:
        raise click.UsageError("--model goes with a LOG. A room in the database starts from the config's.")
    elif names_config or os.environ.get("UNBRAID_CONFIG") or config_file.exists():
        _from_database(config_file, room, out)
    else:
        raise click.UsageError("Name a LOG, or give --config FILE to learn a room in the database.")


def _from_log(
    logs: Sequence[str], wanted: str | None, together: bool, folder: Path | None, out: Path
) -> None:
    from bot.core.text import printable_line
    from models.adapt import adapt
    from models.folder import write_model
    from models.model import Model
    from storage.nicks import account_of

    base = Model.load(folder)
    try:
        Model.load(out)
    except UnbraidError:
        # Whatever goes wrong from here on, the folder can be used.
        write_model(out, folder, base.network)
    with rooms_in(logs, [wanted] if wanted else [], one_room=together) as rooms:
        if len(rooms) > 1:
            names = printable_line(", ".join(room.label for room in rooms[:30]))
            raise UnbraidError(f"A model is for one room. Give --one-room, or --room one of these: {names}.")
        messages = rooms[0].messages if rooms else []
        accounts = {message.sender: account_of(message.sender) for message in messages}
        adaptation = adapt(base, messages, accounts=accounts)
        network = adaptation.network
        write_model(out, folder, base.network.with_layers(network) if network else base.network)
        outcome = f"Wrote the adapted model to {out}." if network else f"Kept the base model, in {out}."
        click.echo("\n".join((*_figures(adaptation), f"{adaptation.reason} {outcome}")))


def _from_database(config_file: Path, wanted: str | None, out: Path | None) -> None:
    from bot.core.config import load_config
    from bot.core.services import Services
    from bot.core.threaders import model_of
    from bot.learning.training import record, training_set_of
    from models.folder import write_model

    # Stop as on Ctrl-C, so that the attempt is recorded as interrupted.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
    with Services(load_config(config_file)) as services:
        with services.database.read() as connection:
            room_id = _options.one_room(connection, wanted).id
        with training_set_of(services, room_id) as training_set:
            adaptation = training_set.learn()
            attempt = record(services, training_set, adaptation)
        if attempt is None:
            raise UnbraidError("The room was erased meanwhile.")
        with services.database.read() as connection:
            model = model_of(connection, services.model, room_id)
        kept = "the base model" if model.version == services.model.version else "the room's model"
        outcome = "It threads the room's next messages." if attempt.version else f"Kept {kept}."
        click.echo("\n".join((*_figures(adaptation), f"{attempt.reason} {outcome}")))
        if out:
            write_model(out, services.config.bot.model, model.network)
            click.echo(f"Wrote the model in use to {out}.")


def _figures(adaptation: "Adaptation") -> Iterator[str]:
    if adaptation.labels:
        counts = ", ".join(f"{count:,} {_LABELS[source]}" for source, count in adaptation.labels.items())
        people = "one person" if adaptation.people == 1 else f"{adaptation.people:,} people"
        yield f"Labels: {counts}; from {people}."
    else:
        yield "Labels come from replies, native threads, corrections, ratings and a log's `thread`."
    if adaptation.before is not None and adaptation.after is not None:
        yield (
            f"Placed right, of the newest {adaptation.held_out:,}: "
            f"{adaptation.before:.1%} before, {adaptation.after:.1%} after."
        )
