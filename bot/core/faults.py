"""Keeps loops running through outages and faults, and logs them without anybody's words."""

import asyncio
import logging
import math
import random
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from bot.core.services import Services
from models.errors import TransientError, UnbraidError

log = logging.getLogger("unbraid")

LONGEST_PAUSE = 30.0

Step = Callable[[], Awaitable[float | None]]
"""One round of a loop. It may return how many seconds to rest before the next."""


def log_fault(what: str, error: BaseException) -> None:
    log.error("%s: %s", what, describe(error))


def describe(error: BaseException) -> str:
    """Where it happened, without the exception's own message: that may quote a person."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{type(error).__name__}. Please report this.\n{frames.rstrip()}"


def pause_after(failures: int) -> float:
    return min(0.25 * 2.0 ** min(failures, 10), LONGEST_PAUSE) * random.uniform(0.7, 1)


def retrying(attempts: float = math.inf) -> AsyncRetrying:
    """Tries again after an outage, up to so many attempts. A rate limit is always waited out."""

    def asked(state: RetryCallState) -> float:
        return getattr(state.outcome and state.outcome.exception(), "retry_after", 0)

    return AsyncRetrying(
        retry=retry_if_exception_type(TransientError),
        wait=lambda state: asked(state) or pause_after(state.attempt_number),
        stop=lambda state: state.attempt_number >= attempts and not asked(state),
        reraise=True,
    )


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    """Wait until the event is set or the time is up, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


async def keep_running(services: Services, part: str, step: Step) -> NoReturn:
    """Repeat a step for ever. Only an error that the operator must mend, such as a revoked token, ends it."""
    failures = 0
    while True:
        try:
            rest = await step()
        except TransientError as error:
            problem, asked = str(error), error.retry_after
            if problem not in services.problems.values():
                log.warning("%s Trying again.", problem)
        except UnbraidError:
            raise
        except Exception as error:
            problem, asked = type(error).__name__, 0
            if problem != services.problems.get(part):
                log_fault(f"A fault in {part}", error)
        else:
            if services.problems.pop(part, None) and failures and not services.problems:
                log.info("Working again.")
            failures = 0
            if rest:
                await asyncio.sleep(rest)
            continue
        services.problems[part] = problem
        services.metrics.failures.labels(part).inc()
        await asyncio.sleep(max(asked, pause_after(failures)))
        failures += 1
