"""`unbraid import`: logs and exports into the database."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from bot.cli.options import config_option, lift_option, private_option, room_option
from bot.cli.output import report_problems, resumable
from bot.cli.rooms import room_or_new_archive
from bot.core.config import Config
from bot.core.progress import ProgressBar
from bot.core.services import Services
from bot.history.exporting.restore import is_export, restore
from bot.history.importing import targets, workers
from bot.history.importing.log import ImportCounts, about_archives, about_publishing, outcome
from bot.history.importing.throttle import WriteThrottle
from bot.history.readers import ParsedLogs, read_sources
from bot.history.readers.parts import Format
from bot.history.readers.problems import ProblemKind
from bot.history.readers.sources import Source, find_sources
from models.errors import UnbraidError
from models.text import printable_line
from storage import exclusions, published, scrub
from storage.rooms import Room


@click.command("import")
@click.argument(
    "logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True)
)
@room_option("The room that all the logs go to; a new name makes an archive that only the operator sees.")
@click.option("--strict", is_flag=True, help="Store no log if a line or a file cannot be read.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Processes.  [default: one a core]")
@private_option
@lift_option
@config_option
def import_logs(
    logs: tuple[str, ...],
    room: str | None,
    strict: bool,
    private: tuple[str, ...],
    lift: bool,
    jobs: int | None,
    config: Config,
) -> None:
    """Thread chat logs into the database. It is safe to interrupt, to repeat, and while the bot runs.

    LOG is anything that `split` reads: a file, a folder, or - for standard input. It may also be a file
    from `unbraid export`, which is restored.

    Without --room, a Matrix log of a room that the bot knows joins that room's history, and every
    other room becomes an archive.
    """
    sources = find_sources(logs)
    exports = [source for source in sources if not source.side_file and is_export(source, room)]
    others = [source for source in sources if source not in exports]
    with resumable(), _reading(others, private, one_room=room is not None) as reading:
        report_problems(reading, len(sources))
        # A misspelt or unreadable file would leave a hole, across which the rest would be threaded.
        refused = {each.source for each in reading.problems if each.kind is ProblemKind.REFUSED_FILE}
        stop = any(source.named and source.name in refused for source in others)
        if stop or (strict and (reading.refused or reading.bad_lines)):
            raise UnbraidError(f"Nothing was imported. {reading.totals()}".strip())
        if not exports and not reading.rooms:
            raise UnbraidError(printable_line(f"Found no messages in {', '.join(logs)}. {reading.totals()}"))
        with Services(config) as services:
            for export in exports:
                click.echo("\n".join(restore(services, export)))
            throttle, jobs = WriteThrottle(services), jobs or workers.cores()
            workers.lower_priority(throttle)
            _import(services, throttle, reading, room, jobs, lift)
            # Text that a log has redacted leaves the disk before the long part begins.
            scrub.scrub(services.database)
            workers.index_all(services, throttle, jobs)
        if totals := reading.totals():
            click.echo(totals)
    if reading.refused:
        sys.exit(1)


@contextmanager
def _reading(sources: Sequence[Source], private: Sequence[str], *, one_room: bool) -> Iterator[ParsedLogs]:
    def watched() -> Iterator[Source]:
        with ProgressBar("Reading", len(sources), "files") as bar:
            for done, source in enumerate(sources):
                bar.show(done)
                yield source

    with read_sources(watched(), private=private) as reading:
        # Matrix rooms stay apart even on their way into one room, since each has its own audience.
        if not one_room or len(reading.rooms) < 2 or Format.MATRIX in (each.format for each in reading.rooms):
            yield reading
            return
    with read_sources(watched(), together=True, private=private) as reading:
        yield reading


def _import(
    services: Services, throttle: WriteThrottle, reading: ParsedLogs, name: str | None, jobs: int, lift: bool
) -> None:
    chosen, logs = dict[int, Room](), []
    for found in reading.rooms:
        if name is None:
            room = throttle.write(targets.default_room, found, chosen)
        else:
            room = throttle.write(room_or_new_archive, name)
        chosen[room.id] = room
        if lift:
            throttle.write(exclusions.lift_assumed_pause, room.id)
        with services.database.read() as connection:
            logs.append(targets.log_for(connection, services.config, found, room))
    archives = {log.room_id for log in logs if not log.is_live_room}
    total = ImportCounts()
    with ProgressBar("Importing", sum(len(log.events) for log in logs)) as bar:
        for room_id, counts in workers.import_all(services, throttle, logs, jobs, bar.show):
            bar.clear()
            click.echo(outcome(chosen[room_id], counts))
            total += counts
    with services.database.read() as connection:
        for room in published.every(connection):
            if room.id in chosen:
                click.echo(about_publishing(room))
    if len(chosen) > 1:
        click.echo(outcome(f"{len(chosen):,} rooms in all", total))
    if archives:
        click.echo(about_archives(archives))
