"""Trains every file of a model from the public corpora."""

from pathlib import Path

from models.model import HINDSIGHT_FILE, LINK_FILE, Model, load_encoder
from models.research.labels import LABELS, ReadLog
from models.research.labels.moves import read_coded
from models.research.labels.summaries import read_summary_labels, with_posted_titles, with_sentences
from models.research.labels.threads import read_corpora
from models.research.progress import Track
from models.research.training import hindsight
from models.research.training.link_network import Settings
from models.research.training.links import fitted, prepare_lessons
from models.research.training.negotiation import train_negotiation
from models.research.training.summary_fitting import train_summaries
from models.research.training.text_table import fit_text_table


def train_model(data: Path, read_log: ReadLog, out: Path, seed: int, track: Track) -> None:
    """The links read the moves and the word vectors. The summaries read none of them."""

    corpora = read_corpora(data, read_log)
    modern, older, sentences, held_out = (
        read_summary_labels(LABELS / name, data, read_log)
        for name in ("summaries-modern.jsonl", "summaries.jsonl", "sentences.jsonl", "summaries-dev.jsonl")
    )
    threads = with_posted_titles(with_sentences([*modern, *older], sentences), data, "slow/train", read_log)
    negotiator = train_negotiation(read_coded(data, read_log), out, track)
    texts = [message.text for log in (*corpora.linked, *corpora.threaded) for message in log.messages]
    fit_text_table(texts, out, seed, track)
    lessons = prepare_lessons(corpora, load_encoder(out), negotiator, seed, track)
    fitted(lessons, Settings(), seed, track).served().save(out / LINK_FILE)
    (out / HINDSIGHT_FILE).unlink(missing_ok=True)
    choices = hindsight.prepare_lessons(corpora, Model.load(out), track)
    hindsight.fitted(choices, seed, track).save(out / HINDSIGHT_FILE)
    train_summaries(threads, held_out, out, seed, track)
