"""`unbraid eval`: measure the model on labelled logs."""

from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("sets", nargs=-1, required=True, type=_PATH, metavar="PATH...")
@click.option("--labels", type=_PATH, metavar="FILE", help="Pointer labels into the data folder PATH.")
@click.option("--model", "folder", type=_PATH, metavar="DIR", help="Use these weights.")
@click.option("--baselines/--no-baselines", default=True, help="Tune and report the simple rules too.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    show_default=True,
)
def command(
    sets: tuple[Path, ...], labels: Path | None, folder: Path | None, baselines: bool, form: str
) -> None:
    """Measure threading on labelled logs, beside tuned baselines.

    Each PATH is a set of its own: a folder of labelled logs, or one log. Labels are X.annotation.txt beside
    the IRC log X.raw.txt, or X.gold beside X.jsonl.
    """
    from bot.archives.labelled import read_labelled, read_pointer_labels
    from bot.printing import scores, terminal
    from models.measures.report import report, without_unlabelled_end
    from models.measures.scores import decisions
    from models.model import Model
    from models.threader import thread_log

    if labels and len(sets) > 1:
        raise click.UsageError("With --labels, give one PATH: the data folder that the labels point into.")
    found = {
        labels or path: read_pointer_labels(labels, path) if labels else read_labelled(path) for path in sets
    }
    model = Model.load(folder)
    for path, whole in found.items():
        logs = [without_unlabelled_end(log) for log in whole]
        decided = [
            decisions(terminal.with_progress(thread_log(model, log.messages), len(log.messages), log.name))
            for log in logs
        ]
        measured = report(str(path), logs, "Unbraid", decided, baselines=baselines)
        terminal.write(scores.as_json(measured) if form == "json" else scores.as_text(measured))
