import pytest

from models.message import Message
from models.research.labels.summaries import as_one_thread
from models.summary import Summariser, summarise


@pytest.fixture(scope="session")
def chat():
    """Invented lines of "sender: text" as one thread. A message's id is its position."""

    def chat(*lines):
        said = (line.partition(": ") for line in lines)
        return as_one_thread([Message(str(n), 30.0 * n, who, text) for n, (who, _, text) in enumerate(said)])

    return chat


@pytest.fixture(scope="session")
def summary_of():
    """Summarises a thread with the shipped model."""
    return lambda thread, **options: summarise(thread, Summariser.load().analyse(thread), **options)
