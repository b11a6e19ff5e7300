"""Has an OpenAI-compatible server help with a summary that waits in the outbox."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from bot.core.faults import log, log_fault
from bot.core.json_fields import Json
from bot.core.services import Services
from bot.replies.llm_server import LOADING_SECONDS, TOO_SLOW, LlmFailed, ask_llm
from bot.replies.markup import Part
from bot.replies.outbox import Audience, Queued, Reply, Rewrite, enqueue, transaction_id
from bot.threads.views import corrected_summary
from models.llm import Generated
from models.message import ThreadedMessage
from models.summary import Analysis
from storage import messages, posts, rooms
from storage.database import Connection
from storage.ids import PostId

_SPARE_SECONDS = 5
"""A summary goes out by itself only this long after the model's time is up, as after a restart."""


class _Pending(NamedTuple):
    transaction: str
    deadline: float
    rewrite: Rewrite
    content: Callable[[Part], Json]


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
    reply.shown.quote(rewrite.view.messages)
    deadline = time.time() + llm.seconds
    queued = enqueue(connection, cause, reply, audience, deadline + _SPARE_SECONDS)
    if queued and (content := queued.content):
        transaction = transaction_id(audience.account, cause)
        pending = _Pending(transaction, deadline, rewrite, content)
        services.pending_summaries.append(partial(_complete, services, pending))
    return queued


async def generate_next(services: Services) -> None:
    while not services.pending_summaries:
        await asyncio.sleep(0.05)
    await services.pending_summaries.popleft()()
    services.signals.outbox.set()


async def _complete(services: Services, pending: _Pending) -> None:
    thread, written = [each.threaded for each in pending.rewrite.view.messages], None
    try:
        # Read on the worker, so that the post's own transaction has ended, and any erasure since counts.
        if await services.write(_waiting, pending) and time.time() < pending.deadline:
            built_in = await asyncio.to_thread(services.analyser.analyse, thread, None)
            seconds = max(pending.deadline - time.time(), 0.01)
            written = await _ask_patiently(services, thread, built_in, seconds)
    except LlmFailed as error:
        services.metrics.failures.labels("llm").inc()
        log.warning("%s The built-in summary is sent.", error)
    except Exception as error:
        log_fault("Cannot generate a summary", error)
    await services.write(_release, services, pending, written)


async def _ask_patiently(
    services: Services, thread: Sequence[ThreadedMessage], built_in: Analysis, seconds: float
) -> tuple[Analysis, Generated]:
    """One request that is too slow stays open, since Ollama stops loading a model if its client hangs up."""
    asking = asyncio.create_task(ask_llm(services.config.llm, thread, built_in, seconds + LOADING_SECONDS))
    await asyncio.wait([asking], timeout=seconds)
    if asking.done():
        return asking.result()
    if services.slow_requests:
        asking.cancel()
    else:
        services.slow_requests.add(asking)
        asking.add_done_callback(services.slow_requests.discard)
        asking.add_done_callback(_report_late)
    raise LlmFailed(TOO_SLOW)


def _report_late(asking: "asyncio.Task[tuple[Analysis, Generated]]") -> None:
    if not asking.cancelled() and isinstance(error := asking.exception(), LlmFailed):
        log.warning("%s", error)


def _waiting(connection: Connection, pending: _Pending) -> PostId | None:
    post_id = posts.id_of(connection, pending.transaction)
    found = posts.with_content(connection, post_id) if post_id else None
    return post_id if found and found[1] else None


def _release(
    connection: Connection, services: Services, pending: _Pending, written: tuple[Analysis, Generated] | None
) -> None:
    """If a message was edited meanwhile, the summary is made again from the new words, without the model."""
    if not (post_id := _waiting(connection, pending)):
        return
    view, body = pending.rewrite
    now = messages.at(connection, [each.position for each in view.messages])
    thread, content = [each.threaded for each in now], None
    if [each.message.text for each in now] != [each.message.text for each in view.messages]:
        written = services.analyser.analyse(thread, None), Generated()
    if written:
        # A title that a person gave outranks a generated one.
        generated = replace(written[1], title="") if view.given.title else written[1]
        content = pending.content(body(corrected_summary(view.given, thread, written[0]), generated))
    posts.change_waiting(connection, post_id, content=content, not_before=0)
