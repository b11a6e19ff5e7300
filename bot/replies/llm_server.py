"""Asks an OpenAI-compatible server about a thread."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress

import aiohttp

from bot.core.config import Llm
from bot.core.json_fields import Json, list_at, text_at, value_at
from models.errors import UnbraidError
from models.llm import Generated, read_reply, request_for
from models.message import ThreadedMessage
from models.summary import Analysis
from models.text import one_line, printable_line

LOADING_SECONDS = 180
"""A server may first have to load its model."""
TOO_SLOW = "The language model did not answer within llm.seconds."
_MAX_BYTES = 500_000
_LONGEST_REASON, _QUOTED = 300, 16
_OPTIONS: tuple[Json, ...] = (
    {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}, "temperature": 0},
    {"reasoning_effort": "low"},
    {},
)
"""Thinking takes longer than people wait. Servers differ in which way of saying so they refuse."""
_MAX_TOKENS = 4000
"""A model's thoughts count too."""
_accepted: dict[tuple[str, str], int] = {}
"""For each server and model, the options that it took last."""


class LlmFailed(UnbraidError):
    """It names the cause, and never quotes the chat or the reply."""


async def ask_llm(
    config: Llm, thread: Sequence[ThreadedMessage], built_in: Analysis, seconds: float
) -> tuple[Analysis, Generated]:
    url = f"{config.url}".removesuffix("/chat/completions") + "/chat/completions"
    body = {"model": config.model, "max_completion_tokens": _MAX_TOKENS, **request_for(thread)}
    try:
        async with asyncio.timeout(seconds):
            for attempt in range(_accepted.get((url, config.model), 0), len(_OPTIONS)):
                status, answer = await _post(config, url, body | _OPTIONS[attempt])
                if status not in (400, 422):
                    break
    except TimeoutError:
        raise LlmFailed(TOO_SLOW) from None
    except aiohttp.ClientError:
        raise LlmFailed("Cannot reach the language model's server. Check llm.url.") from None
    if status != 200 or value_at(answer, "error"):
        reason = _reason(answer, config, thread) or "Check [llm]."
        raise LlmFailed(f"The language model's server answered with HTTP {status}. {reason}")
    _accepted[url, config.model] = attempt
    choice = next(iter(list_at(answer, "choices")), None)
    try:
        return read_reply(text_at(choice, "message", "content"), thread, built_in)
    except ValueError:
        if text_at(choice, "finish_reason") == "length":
            raise LlmFailed("The language model ran out of tokens (finish_reason: length).") from None
        raise LlmFailed("The language model's reply does not fit the thread.") from None


async def _post(config: Llm, url: str, body: Json) -> tuple[int, object]:
    """The status, and the answer's JSON, or its text if it is none."""
    headers = {"Authorization": f"Bearer {config.api_key.get_secret_value()}"} if config.api_key else {}
    raw = b""
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,
        # A redirect would send the chat to a server that the operator did not name.
        session.post(url, json=body, headers=headers, allow_redirects=False) as response,
    ):
        async for chunk in response.content.iter_any():
            if len(raw := raw + chunk) > _MAX_BYTES:
                raise LlmFailed("The language model's reply is too long.")
    with suppress(ValueError, RecursionError):
        return response.status, json.loads(raw)
    return response.status, raw.decode(errors="replace")


def _reason(answer: object, config: Llm, thread: Sequence[ThreadedMessage]) -> str:
    """The server's own words, up to where they begin to repeat the chat, which no log may hold."""
    told = (text_at(answer, *path) for path in (("error", "message"), ("error",), ("message",), ()))
    reason = next(filter(None, told), "")
    reason = reason.replace(config.api_key.get_secret_value(), "…") if config.api_key else reason
    reason = printable_line(one_line(reason, _LONGEST_REASON)).partition("{")[0].partition("<")[0]
    said = [" ".join(each.message.text.split()) for each in thread]
    repeats = (
        at
        for at in range(len(reason) - _QUOTED + 1)
        if any(reason[at : at + _QUOTED] in each for each in said)
    )
    reason = reason[: next(repeats, None)].strip()
    return reason and f"It says: “{reason}”"
