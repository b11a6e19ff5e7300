"""Locks on files, which the system frees when their process ends."""

import importlib.util

from models.errors import UnbraidError


def require() -> None:
    if importlib.util.find_spec("fcntl") is None:
        raise UnbraidError(
            "This system has no fcntl, which Unbraid needs to lock its files."
            " Run it on Linux or macOS; on Windows, use WSL or a container."
        )


def try_lock(descriptor: int) -> bool:
    """False if the file is locked already. Closing the descriptor frees the lock."""
    require()
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
