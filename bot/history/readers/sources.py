"""Finds log files and decodes them. A pipe is copied, so that it can be read again from its start."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import lru_cache, partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NamedTuple

from bot.history.readers.problems import NotALog, Report
from models.errors import UnbraidError
from models.text import storable

LARGEST_FILE = 16 * 1024**3
"""The limit in bytes for a file, and in characters for its decompressed text."""
LONGEST_RECORD = 16_000_000
"""The limit in characters for a line, or for one entry of a JSON list."""
_CHUNK = 1 << 16
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DECOMPRESSION_ERRORS = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    RuntimeError,
)
"""The last one stands for a zip file with a password, or with an unknown compression."""
_SLACK_LISTS = ("users.json", "channels.json")
_NOT_TEXT = "is not UTF-8 text. If it is a log, unpack it or save it as UTF-8."
_SIDE_FILE = re.compile(r"(?i)(?:readme|licen[cs]e)(?:\.\w+)?|.*\.(?:gold|annotation\.txt)")
_ATTACHMENTS = {"audio", "files", "images", "stickers", "videos", "voice messages"}
"""Element keeps attachments in these folders. They are skipped, because an attachment can itself be a log."""


class SlackExport(NamedTuple):
    users: "Source"
    channels: "Source"
    is_whole: bool
    """Whether the user gave all of it, and not a channel's folder or files."""


class Source:
    """One file. Without a path it is standard input."""

    def __init__(
        self,
        path: Path | None,
        *,
        named: bool = True,
        side_file: str = "",
        slack: SlackExport | None = None,
        packed: Callable[[], IO[bytes]] | None = None,
    ) -> None:
        self.path, self.slack = path, slack
        self._packed = packed
        """It opens a member of a zip file, whose path then leads through that file."""
        self.name = storable(str(path)) if path else "standard input"
        self.named = named
        """Whether the user named this file itself, rather than a folder that holds it."""
        self.side_file = side_file
        """The reason to skip the file, or an empty string if it is to be read."""
        self._copy: IO[bytes] | None = None

    def lines(self, report: Report | None = None, *, longest: int = LONGEST_RECORD) -> Iterator[str]:
        """Only a line feed ends a line, since IRC ids are line numbers and chat may hold a CR."""
        start: list[str] = []
        for chunk in self.chunks(report):
            if "\n" in chunk:
                lines = io.StringIO("".join([*start, chunk]), newline="\n").readlines()
                start = [] if lines[-1].endswith("\n") else [lines.pop()]
                yield from lines
            else:
                start.append(chunk)
                if len(start) * _CHUNK > longest:
                    raise NotALog(self.name, f"has a line of more than {longest:,} characters.")
        if start:
            yield "".join(start)

    def chunks(self, report: Report | None = None) -> Iterator[str]:
        """The text in pieces. Lines with a byte that is not UTF-8 are noted in the report."""
        line, size, invalid, old_mac = 1, 0, 0, False
        try:
            with self._open() as raw, self._text(raw) as text:
                while chunk := text.read(_CHUNK):
                    old_mac = old_mac if size else "\n" not in chunk and "\r" in chunk.strip()
                    chunk = chunk.replace("\r", "\n") if old_mac else chunk
                    self._check_size(size := size + len(chunk))
                    if (invalid := invalid + chunk.count("\ufffd")) > max(20, size // 10):
                        raise NotALog(self.name, _NOT_TEXT)
                    if report:
                        report.note_invalid_bytes(line, chunk)
                    line += chunk.count("\n")
                    yield chunk
        except _DECOMPRESSION_ERRORS as error:
            raise UnbraidError(f"{self.name} cannot be unpacked beyond line {line}: {error}.") from error
        except OSError as error:
            cause = error.strerror or error
            raise UnbraidError(f"Cannot read {self.name}: {cause}. Check the path.") from error

    def _text(self, raw: IO[bytes]) -> IO[str]:
        start = raw.read(16)
        raw.seek(0)
        if start == b"SQLite format 3\0":
            raise NotALog(self.name, "is a database. To restore a backup, copy it into place.")
        unpacked = (unpack(raw) for magic, unpack in _DECOMPRESSORS.items() if start.startswith(magic))
        return io.TextIOWrapper(next(unpacked, raw), "utf-8-sig", "replace", newline="\n")

    def _open(self) -> IO[bytes]:
        if self._packed:
            return self._packed()
        if self.path and self.path.is_file():
            self._check_size(self.path.stat().st_size)
            return self.path.open("rb")
        if self._copy is None:
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, copy.close)
            with self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer) as pipe:
                while data := pipe.read(_CHUNK):
                    copy.write(data)
                    self._check_size(copy.tell())
            self._copy = copy
        self._copy.flush()
        os.lseek(self._copy.fileno(), 0, os.SEEK_SET)
        return os.fdopen(self._copy.fileno(), "rb", closefd=False)

    def _check_size(self, size: int) -> None:
        if size > LARGEST_FILE:
            raise UnbraidError(
                f"{self.name} is larger than {LARGEST_FILE // 1024**3} GiB. Cut it into parts."
            )


def find_sources(paths: Iterable[Path | str]) -> list[Source]:
    """The named files, all files under the named folders, and standard input for `-`, each once."""
    given = list(map(str, paths))
    _slack_export.cache_clear()
    found: dict[str, Source] = {}
    for written in given:
        path = Path(written)
        if written == "-":
            sources: Iterable[Source] = [Source(None)]
        elif os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises where access is denied.
            sources = _sources_under(path, set())
        elif zipped := _slack_zip(path):
            sources = zipped
        else:
            # A shell's `*` also matches READMEs and label files, so they are skipped among several paths.
            side_file = _side_file(path) if len(given) > 1 else ""
            sources = [Source(path, side_file=side_file, slack=_slack_export(path.absolute().parent.parent))]
        for source in sources:
            found.setdefault(os.path.realpath(source.path) if source.path else "-", source)
    return list(found.values())


def _side_file(path: Path) -> str:
    return "it holds labels or notes, by its name" if _SIDE_FILE.fullmatch(path.name) else ""


@lru_cache(maxsize=1)
def _slack_export(folder: Path, *, is_whole: bool = False) -> SlackExport | None:
    users, channels = (Source(folder / name) for name in _SLACK_LISTS)
    is_export = all(os.path.isfile(folder / name) for name in _SLACK_LISTS)  # noqa: PTH113, as for isdir.
    return SlackExport(users, channels, is_whole) if is_export else None


def _slack_zip(path: Path) -> list[Source]:
    """The days of each channel. Empty for any other file."""
    if not (os.path.isfile(path) and zipfile.is_zipfile(path)):  # noqa: PTH113, as for isdir.
        return []
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise UnbraidError(f"{path} cannot be unpacked: {error}.") from error
    members = {PurePosixPath(_name_in_zip(each)): each for each in archive.infolist()}

    def source(name: PurePosixPath, export: SlackExport | None = None) -> Source:
        return Source(path / name, named=False, slack=export, packed=partial(archive.open, members[name]))

    roots = (each.parent for each in members if each.name == _SLACK_LISTS[0])
    if (root := next((each for each in roots if each / _SLACK_LISTS[1] in members), None)) is None:
        return []
    export = SlackExport(source(root / _SLACK_LISTS[0]), source(root / _SLACK_LISTS[1]), is_whole=True)
    days = (each for each in sorted(members) if each.parent != root == each.parent.parent and _is_day(each))
    return [source(each, export) for each in days]


def _name_in_zip(member: zipfile.ZipInfo) -> str:
    """Slack writes names in UTF-8 without the flag that says so, and zipfile then reads them as CP437."""
    return (
        member.filename
        if member.flag_bits & 0x800
        else member.filename.encode("cp437").decode(errors="replace")
    )


def _is_day(path: PurePath) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d-\d\d\.json", path.name))


def _sources_under(folder: Path, seen: set[Path]) -> Iterator[Source]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if export := _slack_export(folder, is_whole=True):
        yield from (
            Source(each, named=False, slack=export) for each in sorted(folder.glob("*/*")) if _is_day(each)
        )
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: _in_natural_order(entry.name))
    except OSError as error:
        raise UnbraidError(f"Cannot read {folder}: {error.strerror}. Check the path.") from error
    from_element = any(entry.name == "export.json" for entry in entries)
    for entry in entries:
        path = Path(entry.path)
        if entry.name.startswith("."):
            reason = "it is hidden"
        elif not path.is_dir():
            reason = _side_file(path) if path.is_file() else "it is no regular file"
        elif from_element and entry.name in _ATTACHMENTS:
            reason = "it holds attachments"
        else:
            yield from _sources_under(path, seen)
            continue
        yield Source(path, named=False, side_file=reason, slack=_slack_export(folder.absolute().parent))


def _in_natural_order(name: str) -> list[str]:
    """Page 2 comes before page 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)]
