"""The names under which archives know a Matrix account."""

import re
from collections.abc import Collection
from urllib.parse import unquote

from models.message import Speaker

_GITTER = re.compile(r"@(.+)-[0-9a-f]{24}:gitter\.im")
_PUBLIC_BRIDGES = re.compile(r"@(?:freenode|gitter|_[a-z0-9]+)_(.+):matrix\.org|@(.+):libera\.chat")
_OWN_BRIDGES = re.compile(r"@(?:irc|libera|freenode|oftc|_[a-z0-9]+)_([^:]+):.+")


def is_account(name: str) -> bool:
    return name.startswith("@") and ":" in name


def names_of_speaker(sender: str) -> tuple[str, ...]:
    """The names under which an opt-out covers what this sender says."""
    speaker = Speaker.of(sender)
    if is_account(speaker.account):
        return sender, speaker.account
    # In an IRC log, "ines via relay" is covered by the nick too.
    return sender, sender.lower(), speaker.name.lower()


def nicks_of(person: str, own_servers: Collection[str] = ()) -> set[str]:
    """In lower case. Anyone can run a server with any names, so only known servers' bridges count."""
    if not is_account(person):
        return set() if Speaker.of(person).account != person else {person.lower()}
    local, _, server = person[1:].partition(":")
    bridged = _GITTER.fullmatch(person) or _PUBLIC_BRIDGES.fullmatch(person)
    if not bridged and server in own_servers:
        bridged = _OWN_BRIDGES.fullmatch(person)
    # Matrix spells other characters as =5b. An IRC bridge puts [m] after a Matrix user's name.
    nick = unquote(bridged[bridged.lastindex or 1].replace("=", "%")) if bridged else f"{local}[m]"
    return {nick.lower()}
