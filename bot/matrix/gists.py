"""Adds a generated gist to a summary that waits in the outbox, which goes without it if it is late."""

import asyncio
import time
from functools import partial

from bot.commands.markup import italic, text
from bot.core.faults import log_fault
from bot.core.services import Services
from bot.core.text import one_line
from bot.matrix.signals import Signals
from models.summary.gist import Gister
from storage import posts
from storage.database import Connection

LABEL = "Generated gist: "


async def write_next(services: Services, gister: Gister, signals: Signals) -> None:
    while not services.wanted_gists:
        await asyncio.sleep(0.05)
    transaction_id, summary, deadline = services.wanted_gists.popleft()
    gist = None
    if time.time() < deadline:
        try:
            gist = await asyncio.to_thread(gister.gist, summary)
        except Exception as error:
            log_fault("Cannot write a gist", error)
    await services.write(partial(_release, transaction_id=transaction_id, gist=gist))
    signals.outbox.set()


def _release(connection: Connection, transaction_id: str, gist: str | None) -> None:
    post_id = posts.id_of(connection, transaction_id)
    found = posts.with_content(connection, post_id) if post_id else None
    if not found or not found[1]:
        return
    post, content = found[0], found[1]
    if gist:
        line = text(italic(LABEL + one_line(gist, 200)), "\n")
        content |= {
            "body": line.plain + content["body"],
            "formatted_body": line.html + content["formatted_body"],
        }
    posts.change_waiting(connection, post.id, content=content, not_before=0)
