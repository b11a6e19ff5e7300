"""Adds generated words to a summary that waits in the outbox. If they are late, it goes out as it is."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from bot.core.faults import log, log_fault
from bot.core.json_fields import Json
from bot.core.services import PendingSummary, Services
from bot.matrix.signals import Signals
from bot.threads.llm import LlmFailed, ask_llm
from bot.threads.views import corrected_summary
from storage import posts
from storage.database import Connection


async def generate_next(services: Services, signals: Signals) -> None:
    while not services.pending_summaries:
        await asyncio.sleep(0.05)
    pending, content = services.pending_summaries.popleft(), None
    try:
        # Read on the worker, so that the post's own transaction has ended, and any erasure since counts.
        is_waiting = await services.write(partial(_waiting, transaction_id=pending.transaction_id))
        if is_waiting and time.time() < pending.deadline:
            content = await _generate(services, pending)
    except LlmFailed as error:
        services.metrics.failures.labels("llm").inc()
        log.warning("%s The built-in summary is sent.", error)
    except Exception as error:
        log_fault("Cannot generate a summary", error)
    await services.write(partial(_release, transaction_id=pending.transaction_id, content=content))
    signals.outbox.set()


async def _generate(services: Services, pending: PendingSummary) -> Json:
    built_in = await asyncio.to_thread(services.analyser.analyse, pending.messages, None)
    seconds = max(pending.deadline - time.time(), 0.01)
    analysis, generated = await ask_llm(services.config.llm, pending.messages, built_in, seconds)
    summary = corrected_summary(pending.thread, pending.messages, analysis)
    # A title that a person gave outranks a generated one.
    return pending.render(summary, replace(generated, title="") if pending.thread.given_title else generated)


def _waiting(connection: Connection, transaction_id: str) -> tuple[posts.Post, Json | None] | None:
    post_id = posts.id_of(connection, transaction_id)
    found = posts.with_content(connection, post_id) if post_id else None
    return found if found and found[1] else None


def _release(connection: Connection, transaction_id: str, content: Json | None) -> None:
    if found := _waiting(connection, transaction_id):
        posts.change_waiting(connection, found[0].id, content=content, not_before=0)
