"""`unbraid eval`, `train` and `compare`. What needs torch is imported only once that is known to be there."""

import asyncio
import importlib.util
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TimeElapsedColumn

from bot.cli import output
from bot.cli.options import config_file_option, first_pass_option, format_option, method_option, model_option
from bot.cli.split import Threading, threading
from bot.core.progress import ProgressBar, with_progress
from bot.history.readers import read_log
from models.errors import UnbraidError
from models.message import ThreadedMessage
from models.model import Model
from models.research.comparison import SMALL_BERT, TITLES
from models.research.evaluation import printing
from models.research.evaluation.report import report
from models.research.evaluation.scores import decisions
from models.research.evaluation.summaries import summary_scores
from models.research.labels import LABELS
from models.research.labels.moves import read_coded
from models.research.labels.summaries import as_one_thread, read_summary_labels
from models.research.labels.threads import read_labelled, read_pointer_labels
from models.research.progress import Step
from models.summary import Analysis, Summariser, summarise
from models.text import printable_line

FIGURE = "comparison.png"
_PATH, _FOLDER = click.Path(path_type=Path), click.Path(file_okay=False, path_type=Path)
_OWN_LABELS = {"negotiation": "negotiation.jsonl", "summaries": "summaries-test.jsonl"}
data_argument = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)


def need_training_extra(job: str, *packages: str) -> None:
    if missing := [package for package in packages if not importlib.util.find_spec(package)]:
        raise UnbraidError(f"{job} needs {' and '.join(missing)}. Install Unbraid with the extra `train`.")


def with_a_bar(steps: Sequence[Step], stage: str, /) -> Iterable[Step]:
    """A `Track` that draws on standard error."""
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        yield from progress.track(steps, description=escape(f"{stage:<48}"))


@click.command("eval")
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
@config_file_option
@method_option
@first_pass_option
@model_option
@click.option("--baselines/--no-baselines", default=True, help="Tune and report the simple rules too.")
@format_option("text", "json")
def evaluate(
    sets: tuple[Path, ...],
    what: str,
    labels: Path | None,
    llm: bool,
    config_file: Path,
    method: str,
    first_pass: bool,
    folder: Path | None,
    baselines: bool,
    form: str,
) -> None:
    """Measure the model on labelled logs, beside tuned baselines.

    Each PATH is a set of its own: a folder of labelled logs, or one log. Labels are X.annotation.txt beside
    the IRC log X.raw.txt, or X.gold beside X.jsonl.
    """
    if labels is None and what in _OWN_LABELS:
        labels = LABELS / _OWN_LABELS[what]
    if llm and what != "summaries":
        raise click.UsageError("--llm goes with --what summaries.")
    if labels and len(sets) > 1:
        raise click.UsageError("Give one PATH: the data folder that the labels point into.")
    if labels and what == "summaries":
        output.write(_summaries(sets[0], labels, folder, config_file if llm else None, form))
    elif labels and what == "negotiation":
        output.write(_negotiation(sets[0], labels, folder, form))
    else:
        output.write(_threads(sets, labels, method, threading(method, folder, first_pass), baselines, form))


def _threads(
    sets: Sequence[Path], labels: Path | None, method: str, thread_log: Threading, baselines: bool, form: str
) -> Iterator[str]:
    # All are read first, so that a wrong path is named before any wait.
    if labels:
        found = {labels: read_pointer_labels(labels, sets[0], read_log)}
    else:
        found = {path: read_labelled(path, read_log) for path in sets}
    for path, whole in found.items():
        logs = [log.trimmed() for log in whole] if method == "links" else whole
        decided = [
            decisions(with_progress(thread_log(log.messages), len(log.messages), log.name)) for log in logs
        ]
        measured = report(str(path), logs, f"Unbraid ({method})", decided, baselines=baselines)
        yield from printing.as_json(measured) if form == "json" else printing.as_text(measured)


def _negotiation(data: Path, labels: Path, folder: Path | None, form: str) -> Iterator[str]:
    from models.research.evaluation.negotiation import table_two

    try:
        stretches = [stretch for stretch in read_coded(data, read_log, labels) if stretch.part == "test"]
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise UnbraidError(f"Cannot read coded sentences from {labels} ({error}). Check the file.") from error
    if not stretches:
        raise UnbraidError(f'{labels} has no line whose "part" is "test". Check the file.')
    sections = table_two(Model.load(folder), stretches)
    return printing.sections_as_json(sections) if form == "json" else printing.sections_as_text(sections)


def _summaries(
    data: Path, labels: Path, folder: Path | None, config_file: Path | None, form: str
) -> Iterator[str]:
    threads = read_summary_labels(labels, data, read_log)
    summariser = Summariser.load(folder)
    given = [as_one_thread(thread.messages) for thread in threads]
    analyses = [summariser.analyse(thread) for thread in given]
    if config_file:
        analyses = _by_llm(config_file, given, analyses)
    summaries = list(map(summarise, given, analyses))
    show = printing.summaries_as_json if form == "json" else printing.summaries_as_text
    return show(labels.name, summary_scores(threads, summaries))


def _by_llm(
    config_file: Path, threads: Sequence[Sequence[ThreadedMessage]], built_in: Sequence[Analysis]
) -> list[Analysis]:
    """As in the bot, the built-in analysis stands in wherever the language model fails."""
    from bot.core.config import load_config
    from bot.replies.llm_server import LlmFailed, ask_llm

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


@click.command()
@data_argument
@click.option(
    "--out",
    required=True,
    type=_FOLDER,
    help="The folder for the model. Its files are replaced only once all are trained.",
)
@seed_option
def train(data: Path, out: Path, seed: int) -> None:
    """Train a model.

    DATA holds the folders of public corpora that the model card lists. Needs the extra `train`.
    """
    need_training_extra("Training", "torch", "transformers")
    from models.research.training.recipe import train_model

    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out) as draft:
            train_model(data, read_log, Path(draft), seed, with_a_bar)
            for file in Path(draft).iterdir():
                # Copied, since safetensors makes its files private to their owner.
                shutil.copyfile(file, out / file.name)
    except OSError as error:
        raise UnbraidError(f"Training stopped, and no model was written to {out}: {error}") from error
    click.echo(f"Wrote model {Model.load(out).version} to {out}.")


def _names(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    given = {name for value in values for name in value.lower().replace(",", " ").split()}
    if unknown := given - TITLES.keys():
        raise click.BadParameter(f"There is no model {min(unknown)!r}. Choose from {', '.join(TITLES)}.")
    return [name for name in TITLES if name in given or not given]


@click.command()
@data_argument
@click.argument("paths", nargs=-1, type=_PATH, metavar="[ROOM]...")
@click.option(
    "--out",
    type=_FOLDER,
    default="comparison",
    show_default=True,
    help="The folder for the figure and for each model's results, which a later run takes up.",
)
@click.option(
    "--models",
    "names",
    multiple=True,
    callback=_names,
    metavar="NAME,...",
    help=f"Some of {', '.join(TITLES)}. All by default.",
)
@click.option("--quick", is_flag=True, help="A small part of the data, to try the command.")
@click.option("--bert", default=SMALL_BERT, show_default=True, help="A BERT's folder or Hugging Face name.")
@seed_option
@format_option("text", "json")
def compare(
    data: Path,
    paths: Sequence[Path],
    out: Path,
    names: list[str],
    quick: bool,
    bert: str,
    seed: int,
    form: str,
) -> None:
    """Compare our design with FF, BiLSTM, BERT, E2E and PtrNet.

    Each model is trained on DATA/ubuntu/train and scored on the rooms, then retrained leaving each room out.
    A ROOM is a labelled log or a folder of them, by default DATA/gitter. Needs the extra `train`, and about
    40 minutes.
    """
    need_training_extra("Comparing", "torch", "transformers", "matplotlib")
    from models.research.comparison import printing as comparison
    from models.research.comparison.experiments import finding_of, outcome_of
    from models.research.comparison.figure import draw
    from models.research.comparison.methods import Setup
    from models.research.comparison.study import Study

    rooms = [room for path in paths or [data / "gitter"] for room in read_labelled(path, read_log)]
    elsewhere, home = (read_labelled(data / "ubuntu" / part, read_log) for part in ("train", "dev"))
    coded = read_coded(data, read_log) if "unbraid" in names else []
    study = Study.of(elsewhere, home, rooms, quick=quick)
    setup, titles = Setup(seed, bert, coded), [printable_line(room.name) for room in rooms]
    # Apart, so that a try never replaces the results of a long run.
    folder = out / "quick" if quick else out
    try:
        folder.mkdir(parents=True, exist_ok=True)
        findings = {
            name: finding_of(study, outcome_of(name, study, setup, folder, with_a_bar)) for name in names
        }
        draw(findings, titles, folder / FIGURE)
    except OSError as error:
        raise UnbraidError(
            f"The comparison stopped; finished models are kept in {folder}: {error}"
        ) from error
    output.write((comparison.as_json if form == "json" else comparison.as_text)(findings, titles))
    click.echo(f"Drew {folder / FIGURE}.", err=True)
