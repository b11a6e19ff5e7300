"""A config file and its database, and invented logs to import into it."""

import json
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

from click.testing import CliRunner
from sqlalchemy import text

from bot.cli import unbraid
from bot.cli.demo.processes import BotProcess
from bot.core.config import load_config
from storage.database import Database
from tests.bot.ingest.feed import BOT
from tests.synthetic import chat

YEAR = 365 * 86_400


def run(*arguments, **options):
    return CliRunner().invoke(unbraid, list(map(str, arguments)), catch_exceptions=False, **options)


def said(id, time, sender, words, **more):
    return {"id": str(id), "time": time, "sender": sender, "text": words, **more}


def invented(count, seed=1, start=1.6e9, **more):
    spoken = (
        threaded.message for threaded in islice(chat(seed, start, users=["ada", "ben", "cy", "di"]), count)
    )
    return [said(n, round(each.time), each.sender, each.text, **more) for n, each in enumerate(spoken)]


def as_lines(rows):
    """Native messages, whose times are given in seconds, or Matrix events."""

    def spelled(row):
        return row | {"time": datetime.fromtimestamp(row["time"], UTC).isoformat()} if "time" in row else row

    return "".join(json.dumps(spelled(row)) + "\n" for row in rows)


class Site:
    def __init__(self, folder, url=None, **storage):
        self.folder, self.url = folder, url or f"sqlite:///{folder}/unbraid.db"
        matrix = {"homeserver": "http://127.0.0.1:1", "user_id": BOT}
        self.file = BotProcess(folder, matrix=matrix, storage={"url": self.url, **storage}).config_file
        self.config = load_config(self.file)

    def log(self, rows, name="dev.jsonl"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(rows if isinstance(rows, str) else as_lines(rows))
        return path

    def run(self, *arguments, **options):
        return run(*arguments, "--config", self.file, **options)

    def take(self, rows, *options, name="dev.jsonl"):
        """Import a log, and return what was printed."""
        result = self.run("import", self.log(rows, name), *options)
        assert result.exit_code == 0, result.output
        return result.output

    def rows(self, query):
        with closing(Database(self.url)) as database, database.read() as connection:
            return [tuple(row) for row in connection.execute(text(query))]

    def column(self, name="text"):
        return [value for (value,) in self.rows(f"SELECT {name} FROM messages ORDER BY position")]

    def everything(self):
        keys = {"messages": "1", "links": "1", "sentences": "1, 2", "threads": "1, 2", "edits": "1, 2"}
        tables = {table: self.rows(f"SELECT * FROM {table} ORDER BY {key}") for table, key in keys.items()}
        # A thread's revision counts the batches that changed it, and its stamp tells which worker was first.
        tables["threads"] = [row[:-7] + row[-4:] for row in tables["threads"]]
        return tables | {
            "rooms": self.rows("SELECT id, name, next_thread, next_sequence FROM rooms ORDER BY id")
        }
