"""`unbraid eval`: measure the model on labelled logs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli._methods import method_option, model_option, threading_by
from bot.cli._options import config_option
from models.errors import UnbraidError

if TYPE_CHECKING:
    from models.message import ThreadedMessage
    from models.summary import Analysis

_PATH = click.Path(path_type=Path)
_OWN_LABELS = {"negotiation": "negotiation.jsonl", "summaries": "summaries-test.jsonl"}


@click.command()
@click.argument("sets", nargs=-1, required=True, type=_PATH, metavar="PATH...")
@click.option(
    "--what",
    type=click.Choice(["threads", *_OWN_LABELS], case_sensitive=False),
    default="threads",
    show_default=True,
    help="Anything but threads takes the data folder as PATH, and the project's own labels by default.",
)
@click.option("--labels", type=_PATH, metavar="FILE", help="Pointer labels into the data folder PATH.")
@click.option("--llm", is_flag=True, help="With --what summaries: measure the language model of the config.")
@config_option
@method_option
@model_option
@click.option("--baselines/--no-baselines", default=True, help="Tune and report the simple rules too.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    show_default=True,
)
def command(
    sets: tuple[Path, ...],
    what: str,
    labels: Path | None,
    llm: bool,
    config_file: Path,
    method: str,
    folder: Path | None,
    baselines: bool,
    form: str,
) -> None:
    """Measure the model on labelled logs, beside tuned baselines.

    Each PATH is a set of its own: a folder of labelled logs, or one log. Labels are X.annotation.txt beside
    the IRC log X.raw.txt, or X.gold beside X.jsonl.
    """
    from bot.cli.printing import terminal
    from models.training import LABELS

    if labels is None and what in _OWN_LABELS:
        labels = LABELS / _OWN_LABELS[what]
    if llm and what != "summaries":
        raise click.UsageError("--llm goes with --what summaries.")
    if labels and len(sets) > 1:
        raise click.UsageError("Give one PATH: the data folder that the labels point into.")
    if labels and what == "summaries":
        terminal.write(_summaries(sets[0], labels, folder, config_file if llm else None, form))
    elif labels and what == "negotiation":
        terminal.write(_negotiation(sets[0], labels, folder, form))
    else:
        terminal.write(_threads(sets, labels, method, folder, baselines, form))


def _threads(
    sets: Sequence[Path], labels: Path | None, method: str, folder: Path | None, baselines: bool, form: str
) -> Iterator[str]:
    from bot.cli.printing import scores
    from bot.core.progress import with_progress
    from bot.history.readers.labelled import read_labelled, read_pointer_labels
    from models.measures.report import report, without_unlabelled_end
    from models.measures.scores import decisions
    from models.model import Model

    # All are read first, so that a wrong path is named before any wait.
    found = {
        labels or path: read_pointer_labels(labels, path) if labels else read_labelled(path) for path in sets
    }
    model, thread_log = Model.load(folder), threading_by(method)
    for path, whole in found.items():
        logs = [without_unlabelled_end(log) for log in whole] if method == "links" else whole
        decided = [
            decisions(with_progress(thread_log(model, log.messages), len(log.messages), log.name))
            for log in logs
        ]
        measured = report(str(path), logs, f"Unbraid ({method})", decided, baselines=baselines)
        yield from scores.as_json(measured) if form == "json" else scores.as_text(measured)


def _negotiation(data: Path, labels: Path, folder: Path | None, form: str) -> Iterator[str]:
    from bot.cli.printing import scores
    from bot.history.readers import read_log
    from models.model import Model
    from models.negotiation.coded import read_coded
    from models.negotiation.evaluation import table_two

    try:
        stretches = [stretch for stretch in read_coded(data, read_log, labels) if stretch.part == "test"]
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise UnbraidError(f"Cannot read coded sentences from {labels} ({error}). Check the file.") from error
    if not stretches:
        raise UnbraidError(f'{labels} has no line whose "part" is "test". Check the file.')
    sections = dict(table_two(Model.load(folder), stretches))
    return scores.sections_as_json(sections) if form == "json" else scores.sections_as_text(sections)


def _summaries(
    data: Path, labels: Path, folder: Path | None, config_file: Path | None, form: str
) -> Iterator[str]:
    from bot.cli.printing import scores
    from bot.history.readers.summary_labels import read_summary_labels
    from models.measures.summaries import summary_scores
    from models.summary import Summariser, summarise
    from models.summary.labelled import as_one_thread

    threads = read_summary_labels(labels, data)
    summariser = Summariser.load(folder)
    given = [as_one_thread(thread.messages) for thread in threads]
    analyses = [summariser.analyse(thread) for thread in given]
    if config_file:
        analyses = _by_llm(config_file, given, analyses)
    summaries = list(map(summarise, given, analyses))
    show = scores.summaries_as_json if form == "json" else scores.summaries_as_text
    return show(labels.name, summary_scores(threads, summaries))


def _by_llm(
    config_file: Path, threads: Sequence[Sequence["ThreadedMessage"]], built_in: Sequence["Analysis"]
) -> list["Analysis"]:
    """As in the bot, the built-in analysis stands in wherever the language model fails."""
    import asyncio
    from collections import Counter

    from bot.core.config import load_config
    from bot.core.progress import ProgressBar
    from bot.threads.llm import LlmFailed, ask_llm

    config, analyses, failures = load_config(config_file).llm, list(built_in), Counter[str]()
    if not config.url:
        raise UnbraidError(f"--llm needs an [llm] section with a url and a model in {config_file}.")
    with ProgressBar("Asking the language model", len(threads), "threads") as bar:
        for place, thread in enumerate(threads):
            try:
                analyses[place] = asyncio.run(ask_llm(config, thread, built_in[place], config.seconds))[0]
            except LlmFailed as error:
                failures[str(error)] += 1
            bar.show(place + 1)
    if failures and failures.total() == len(threads):
        raise UnbraidError(f"Nothing was measured. {failures.most_common(1)[0][0]}")
    for cause, count in failures.most_common():
        click.echo(f"The built-in summary stands in for {count} of {len(threads)} threads. {cause}", err=True)
    return analyses
