"""`unbraid train`: make every file of a model from the public corpora."""

import shutil
import tempfile
from pathlib import Path

import click

from bot.cli._training import need_training_extra, seed_option, with_a_bar
from models.errors import UnbraidError
from models.training.progress import Track


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the model. Its files are replaced only once all are trained.",
)
@seed_option
def command(data: Path, out: Path, seed: int) -> None:
    """Train a model.

    DATA holds the folders ubuntu, gitter and gitter-archive: see the model card. Needs the extra `train`.
    """
    need_training_extra("Training", "torch", "transformers")
    from models.model import Model

    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out) as draft:
            _train(data, Path(draft), seed, with_a_bar)
            for file in Path(draft).iterdir():
                # Copied, since safetensors makes its files private to their owner.
                shutil.copyfile(file, out / file.name)
    except OSError as error:
        raise UnbraidError(f"Training stopped, and no model was written to {out}: {error}") from error
    click.echo(f"Wrote model {Model.load(out).version} to {out}.")


def _train(data: Path, out: Path, seed: int, track: Track) -> None:
    """Each part reads what the ones before it give: moves, word vectors, links, summaries."""
    from bot.history.readers import read_log
    from bot.history.readers.summary_labels import read_summary_labels, read_title_labels
    from bot.history.readers.training_data import read_corpora
    from models.model import LINK_FILE, Model, load_encoder
    from models.negotiation.coded import read_coded
    from models.training import LABELS
    from models.training.link_fitting import Settings
    from models.training.links import learn, prepare_lessons
    from models.training.negotiation import train_negotiation
    from models.training.summary_fitting import fit_summaries
    from models.training.text_table import fit_text_table

    corpora = read_corpora(data)
    threads = read_summary_labels(LABELS / "summaries.jsonl", data)
    titles = read_title_labels(LABELS / "titles.jsonl", data)
    negotiator = train_negotiation(read_coded(data, read_log), out, track)
    texts = [message.text for log in (*corpora.linked, *corpora.threaded) for message in log.messages]
    fit_text_table(texts, out, seed, track)
    lessons = prepare_lessons(corpora, load_encoder(out), negotiator, seed, track)
    learn(lessons, Settings(), seed, track).save(out / LINK_FILE)
    fit_summaries(Model.load(out), threads, titles, track).save(out)
