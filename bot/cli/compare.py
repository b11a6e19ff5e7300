"""`unbraid compare`: Jiang's comparison of five models, with our design and the pause rule beside them."""

from collections.abc import Sequence
from pathlib import Path

import click

from bot.cli._training import need_training_extra, seed_option, with_a_bar
from bot.core.text import printable_line
from models.errors import UnbraidError
from models.training.comparison import SMALL_BERT, TITLES

FIGURE = "comparison.png"


def _names(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    given = {name for value in values for name in value.lower().replace(",", " ").split()}
    if unknown := given - TITLES.keys():
        raise click.BadParameter(f"There is no model {min(unknown)!r}. Choose from {', '.join(TITLES)}.")
    return [name for name in TITLES if name in given or not given]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[ROOM]...")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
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
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    show_default=True,
)
def command(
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
    from bot.cli.printing import comparison, terminal
    from bot.history.readers import read_log
    from bot.history.readers.labelled import read_labelled
    from models.negotiation.coded import read_coded
    from models.training.comparison.experiments import outcome_of
    from models.training.comparison.figure import draw
    from models.training.comparison.findings import finding_of
    from models.training.comparison.methods import Setup
    from models.training.comparison.study import Study

    rooms = [room for path in paths or [data / "gitter"] for room in read_labelled(path)]
    elsewhere, home = (read_labelled(data / "ubuntu" / part) for part in ("train", "dev"))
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
    terminal.write((comparison.as_json if form == "json" else comparison.as_text)(findings, titles))
    click.echo(f"Drew {folder / FIGURE}.", err=True)
