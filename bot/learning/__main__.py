"""The learning process: a config and an attempt come in, and an adaptation or a failure goes out."""

import os
import pickle
import sys
import threading
from contextlib import closing

from bot.core.config import Config
from bot.core.faults import describe
from bot.learning import training
from bot.learning.process import Failed
from models.adapt import Adaptation
from models.errors import UnbraidError
from models.model import Model
from storage.attempts import Attempt
from storage.database import Database


def _learn(config: Config, attempt: Attempt) -> Adaptation | Failed:
    try:
        base = Model.load(config.bot.model)
        if base.version != attempt.base:
            return Failed("The base model has changed on disk. Restart the bot.")
        with closing(Database(config.storage.url, config.folder)) as database:
            training_set = training.read(database, config, base, attempt)
        return training_set.learn()
    except UnbraidError as error:
        return Failed(str(error))
    except Exception as error:
        return Failed(describe(error))


def _end_with_the_bot() -> None:
    """The bot writes nothing more, so the read returns only when the pipe closes."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_bot, daemon=True).start()
    pickle.dump(_learn(*job), sys.stdout.buffer)
