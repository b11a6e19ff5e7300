import pytest

from bot.history.readers import read_log


@pytest.fixture
def read(tmp_path):
    """Reads text as a log file."""

    def read(text, name="room.log"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_log(path)

    return read
