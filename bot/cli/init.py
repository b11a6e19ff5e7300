"""`unbraid init`: from nothing to a config that works. The example config is its template."""

import asyncio
import json
import re
import shlex
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from bot.cli.account import log_in, login_method_option
from bot.cli.check import check
from bot.cli.options import config_file_option
from bot.core.config import RoomName, Url, UserId, load_config
from models.errors import UnbraidError


@click.command()
@click.option(
    "--user", metavar="@BOT:SERVER", help="The bot's account. With it, only the login is asked for."
)
@click.option("--homeserver", metavar="URL", help="By default it is found from the account's server name.")
@click.option(
    "--admin", "admins", multiple=True, metavar="@USER:SERVER", help="Who may invite the bot. Repeatable."
)
@click.option("--room", "rooms", multiple=True, metavar="#ROOM:SERVER", help="A room to join. Repeatable.")
@click.option("--database", metavar="URL", help="By default it is a SQLite file beside the config.")
@click.option("--keys", metavar="FOLDER", help="For the login and the keys. By default beside the database.")
@login_method_option
@click.option("--example", is_flag=True, help="Only print the example config, which explains every setting.")
@config_file_option
def init(
    user: str | None,
    homeserver: str | None,
    admins: tuple[str, ...],
    rooms: tuple[str, ...],
    database: str | None,
    keys: str | None,
    method: str | None,
    example: bool,
    config_file: Path,
) -> None:
    """Write a config file, log the bot in, and check both.

    The bot's Matrix account must exist. A password is asked for, or read from UNBRAID_PASSWORD.
    It is used once, and is not written down.
    """
    if example:
        return click.echo(example_config(), nl=False)
    if config_file.exists():
        raise UnbraidError(f"{config_file} exists already. Try it with `unbraid check`, or name a new file.")
    if user is None:
        [user] = _ask("The bot's Matrix account, such as @unbraid:example.org", UserId, single=True)
        homeserver = homeserver or _ask("Its homeserver", Url, _home_of(user), single=True)[0]
        admins = admins or _ask("Who may invite the bot, such as @you:example.org", UserId)
        rooms = rooms or _ask(
            "Rooms to join now, such as #dev:example.org (or leave this empty)", RoomName, ""
        )
    values = {"user_id": user, "homeserver": homeserver or _home_of(user), "admins": admins, "rooms": rooms}
    storage = {key: value for key, value in (("url", database), ("keys", keys)) if value}
    write_config(config_file, {"matrix": values, "storage": storage})
    config, option = load_config(config_file), f"--config {shlex.quote(str(config_file))}"
    click.echo(f"Wrote {config_file}.")
    if config.matrix.access_token:
        click.echo("The bot logs in with UNBRAID_ACCESS_TOKEN, so set that whenever you run it.")
    else:
        try:
            asyncio.run(log_in(config, method or ("password" if config.matrix.password else None)))
        except UnbraidError as error:
            advice = f"Edit {config_file} if it is wrong, and go on with `unbraid account login {option}`."
            raise UnbraidError(f"{error}\n{advice}") from None
    click.get_current_context().invoke(check, config_file=config_file)
    return click.echo(f"Now start the bot with `unbraid run {option}`, and invite {user} to a room.")


def _home_of(user: str) -> str:
    return f"https://{user.strip().partition(':')[2]}"


def _ask(question: str, kind: Any, default: str | None = None, *, single: bool = False) -> tuple[str, ...]:
    """Asks until the answer is valid. Several values are separated by spaces or commas."""

    def parse(answer: str) -> tuple[str, ...]:
        words = [answer.strip()] if single else answer.replace(",", " ").split()
        try:
            return tuple(map(TypeAdapter[str](kind).validate_python, words))
        except ValidationError as error:
            raise click.UsageError(
                f"That {error.errors()[0]['msg'].removeprefix('Value error, ')}."
            ) from None

    answer: tuple[str, ...] = click.prompt(question, default, value_proc=parse, show_default=bool(default))
    return answer


Sections = Mapping[str, Mapping[str, object]]


def example_config() -> str:
    return files("bot.core").joinpath("config.example.toml").read_text(encoding="utf-8")


def write_config(path: Path, sections: Sections) -> None:
    """Write a new file that only its owner can read. If it is not a valid config, it is removed again."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(_filled_in(sections), encoding="utf-8", errors="replace")
    except OSError as error:
        raise UnbraidError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        load_config(path)
    except UnbraidError as error:
        path.unlink()
        raise UnbraidError(f"Nothing was written: {str(error).removeprefix(f'{path}: ')}") from None


def _filled_in(sections: Sections) -> str:
    lines: list[str] = []
    values: Mapping[str, object] = {}
    for line in example_config().splitlines():
        if header := re.fullmatch(r"\[(\w+)\]", line):
            values = sections.get(header[1], {})
        elif (setting := re.match(r"(?:# )?(\w+) = ", line)) and setting[1] in values:
            # JSON's strings and lists are TOML's too, but for DEL, which TOML wants escaped.
            value = json.dumps(values[setting[1]], ensure_ascii=False).replace("\x7f", r"\u007f")
            line = f"{setting[1]} = {value}"
        lines.append(line)
    return "\n".join(lines) + "\n"
