"""Asks an OpenAI-compatible server, such as Ollama or llama.cpp, to summarise a thread."""

import json
from collections.abc import Sequence

import aiohttp

from bot.core.config import Llm
from bot.core.json_fields import list_at, text_at
from models.errors import UnbraidError
from models.llm import Generated, read_reply, request_for
from models.message import ThreadedMessage
from models.summary import Analysis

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
