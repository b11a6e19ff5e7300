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

    DATA holds the folders of public corpora that the model card lists. Needs the extra `train`.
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
    """The links read the moves and the word vectors. The summaries read none of them."""
    from bot.history.readers import read_log
    from bot.history.readers.summary_labels import read_summary_labels, with_posted_titles
    from bot.history.readers.training_data import read_corpora
    from models.model import LINK_FILE, load_encoder
    from models.negotiation.coded import read_coded
    from models.training import LABELS
    from models.training.link_fitting import Settings
    from models.training.links import learn, prepare_lessons
    from models.training.negotiation import train_negotiation
    from models.training.summary_fitting import train_summaries
    from models.training.text_table import fit_text_table

    corpora = read_corpora(data)
    modern, older, held_out = (
        read_summary_labels(LABELS / name, data)
        for name in ("summaries-modern.jsonl", "summaries.jsonl", "summaries-dev.jsonl")
    )
    threads = with_posted_titles([*modern, *older], data, "slow/train")
    negotiator = train_negotiation(read_coded(data, read_log), out, track)
    texts = [message.text for log in (*corpora.linked, *corpora.threaded) for message in log.messages]
    fit_text_table(texts, out, seed, track)
    lessons = prepare_lessons(corpora, load_encoder(out), negotiator, seed, track)
    learn(lessons, Settings(), seed, track).save(out / LINK_FILE)
    train_summaries(threads, held_out, out, seed, track)
