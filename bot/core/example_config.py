"""The example config, which is installed with the program and is the template of `unbraid init`."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from bot.core.config import load_config
from models.errors import UnbraidError

Sections = Mapping[str, Mapping[str, object]]


def text() -> str:
    return files("bot.core").joinpath("config.example.toml").read_text(encoding="utf-8")


def write(path: Path, sections: Sections) -> None:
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
    for line in text().splitlines():
        if header := re.fullmatch(r"\[(\w+)\]", line):
            values = sections.get(header[1], {})
        elif (setting := re.match(r"(?:# )?(\w+) = ", line)) and setting[1] in values:
            # JSON's strings and lists are TOML's too, but for DEL, which TOML wants escaped.
            value = json.dumps(values[setting[1]], ensure_ascii=False).replace("\x7f", r"\u007f")
            line = f"{setting[1]} = {value}"
        lines.append(line)
    return "\n".join(lines) + "\n"
