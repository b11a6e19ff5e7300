"""Has an OpenAI-compatible server help with a summary that waits in the outbox."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import replace

import aiohttp

from bot.core.config import Llm
from bot.core.faults import log, log_fault
from bot.core.json_fields import Json, list_at, text_at
from bot.core.services import PendingSummary, Services
from bot.replies.outbox import Audience, Queued, Reply, enqueue, transaction_id
from bot.threads.views import corrected_summary
from models.errors import UnbraidError
from models.llm import Generated, read_reply, request_for
from models.message import ThreadedMessage
from models.summary import Analysis
from storage import posts, rooms, threads
from storage.database import Connection

_MAX_BYTES = 200_000


class LlmFailed(UnbraidError):
    """It names the cause, and never quotes the chat or the reply."""


async def ask_llm(
    config: Llm, thread: Sequence[ThreadedMessage], built_in: Analysis, seconds: float
) -> tuple[Analysis, Generated]:
    url = f"{config.url}".removesuffix("/chat/completions") + "/chat/completions"
    headers = {"Authorization": f"Bearer {config.api_key.get_secret_value()}"} if config.api_key else {}
    body, raw = {"model": config.model, **request_for(thread)}, b""
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(seconds)) as session,
            # A redirect would send the chat to a server that the operator did not name.
            session.post(url, json=body, headers=headers, allow_redirects=False) as response,
        ):
            if response.status != 200:
                raise LlmFailed(
                    f"The language model's server answered with HTTP {response.status}. Check [llm]."
                )
            async for chunk in response.content.iter_any():
                if len(raw := raw + chunk) > _MAX_BYTES:
                    raise LlmFailed("The language model's reply is too long.")
    except TimeoutError:
        raise LlmFailed("The language model did not answer within llm.seconds.") from None
    except aiohttp.ClientError:
        raise LlmFailed("Cannot reach the language model's server. Check llm.url.") from None
    try:
        choice = next(iter(list_at(json.loads(raw), "choices")), None)
        return read_reply(text_at(choice, "message", "content"), thread, built_in)
    except (ValueError, RecursionError):
        raise LlmFailed("The language model's reply does not fit the thread.") from None


def enqueue_summary(
    connection: Connection, services: Services, cause: str, reply: Reply, audience: Audience
) -> Queued | None:
    """Like `enqueue`, but the post waits for the language model if that may read the thread."""
    llm, rewrite, room_id = services.config.llm, reply.rewrite, audience.room_id
    if not (llm.url and rewrite and room_id) or (
        not llm.encrypted_rooms and any(each.encrypted for each in rooms.matrix_rooms_of(connection, room_id))
    ):
        return enqueue(connection, cause, reply, audience)
    # Generated words may draw on any message, so the erasure of any withdraws the post.
    reply, deadline = replace(reply, shown=dict.fromkeys(reply.shown, True)), time.time() + llm.seconds
    queued = enqueue(connection, cause, reply, audience, deadline)
    if queued and (content := queued.content):
        [row] = threads.numbered(connection, room_id, [rewrite.view.number])
        thread, transaction = (
            [each.threaded for each in rewrite.view.messages],
            transaction_id(audience.account, cause),
        )
        services.pending_summaries.append(
            PendingSummary(transaction, deadline, row, thread, lambda *new: content(rewrite.body(*new)))
        )
    return queued


async def generate_next(services: Services) -> None:
    while not services.pending_summaries:
        await asyncio.sleep(0.05)
    pending, content = services.pending_summaries.popleft(), None
    try:
        # Read on the worker, so that the post's own transaction has ended, and any erasure since counts.
        is_waiting = await services.write(_waiting, pending.transaction_id)
        if is_waiting and time.time() < pending.deadline:
            content = await _generate(services, pending)
    except LlmFailed as error:
        services.metrics.failures.labels("llm").inc()
        log.warning("%s The built-in summary is sent.", error)
    except Exception as error:
        log_fault("Cannot generate a summary", error)
    await services.write(_release, pending.transaction_id, content)
    services.signals.outbox.set()


async def _generate(services: Services, pending: PendingSummary) -> Json:
    built_in = await asyncio.to_thread(services.analyser.analyse, pending.messages, None)
    seconds = max(pending.deadline - time.time(), 0.01)
    analysis, generated = await ask_llm(services.config.llm, pending.messages, built_in, seconds)
    summary = corrected_summary(pending.thread, pending.messages, analysis)
    # A title that a person gave outranks a generated one.
    return pending.render(summary, replace(generated, title="") if pending.thread.given_title else generated)


def _waiting(connection: Connection, transaction: str) -> tuple[posts.Post, Json | None] | None:
    post_id = posts.id_of(connection, transaction)
    found = posts.with_content(connection, post_id) if post_id else None
    return found if found and found[1] else None


def _release(connection: Connection, transaction: str, content: Json | None) -> None:
    if found := _waiting(connection, transaction):
        posts.change_waiting(connection, found[0].id, content=content, not_before=0)
