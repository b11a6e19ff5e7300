import pytest

from models.message import Message
from models.summary.labelled import as_one_thread


@pytest.fixture(scope="session")
def chat(model):
    """Invented lines of "sender: text" as one thread. A message's id is its place."""

    def chat(*lines):
        said = (line.partition(": ") for line in lines)
        return as_one_thread(
            model, [Message(str(n), 30.0 * n, who, text) for n, (who, _, text) in enumerate(said)]
        )

    return chat
