"""Stand-ins for OpenAI's server and for Ollama, as their documents and source describe them."""

import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from bot.core.config import Llm
from bot.replies import generating
from bot.replies.llm_server import LlmFailed, ask_llm
from tests.bot.matrix.operating import serving
from tests.models.test_llm import BUILT_IN, REPLY, THREAD


def completion(content, finish="stop"):
    return 200, {"choices": [{"finish_reason": finish, "message": {"content": content}}]}


async def ask(answer):
    with serving(answer) as url:
        return (await ask_llm(Llm(url=url, model="m", api_key="sk-secret"), THREAD, BUILT_IN, 60))[1].text


@pytest.mark.parametrize("efforts", [[], ["low", "high"], ["none", "low"]])
async def test_openai_refuses_what_a_model_does_not_take(efforts):
    def openai(_request, fields):
        known = {"model", "messages", "response_format", "max_completion_tokens"}
        known |= {"reasoning_effort"} if fields.get("reasoning_effort") in efforts else set()
        if unknown := sorted(fields.keys() - known):
            return 400, {"error": {"message": "Unsupported parameter.", "param": unknown[0]}}
        return completion(
            json.dumps(REPLY) if fields["response_format"]["json_schema"]["strict"] else "Sure!"
        )

    assert await ask(openai) == "Upgrade pip."


@pytest.mark.parametrize("form", ["<think>\n{{hm}}</think>\n{}", "```json\n{}\n```"])
async def test_ollama_thinks_unless_it_is_told_not_to_and_may_wrap_its_reply(form):
    def ollama(_request, fields):
        thinks = fields.get("reasoning_effort") != "none"
        return completion("", "length") if thinks else completion(form.format(json.dumps(REPLY)))

    assert await ask(ollama) == "Upgrade pip."


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ((404, {"error": {"message": "model 'm' not found"}}), "HTTP 404. It says: “model 'm' not found”"),
        ((401, {"error": "Wrong key sk-secret"}), "“Wrong key …”"),
        ((500, {"error": {"message": "Cannot parse: Why does setup.py fail to install"}}), "“Cannot parse:”"),
        (completion("", "length"), "ran out of tokens"),
    ],
)
async def test_a_failure_gives_the_servers_reason_without_the_key_or_the_chat(answer, told):
    with pytest.raises(LlmFailed) as failure:
        await ask(lambda *_: answer)
    assert told in str(failure.value)


async def test_a_model_that_is_loading_is_not_hung_up_on():
    loaded = threading.Event()
    with serving(lambda *_: loaded.wait(60) and completion(json.dumps(REPLY))) as url:
        services = SimpleNamespace(config=SimpleNamespace(llm=Llm(url=url, model="m")), slow_requests=set())
        with pytest.raises(LlmFailed, match="did not answer within"):
            await generating._ask_patiently(services, THREAD, BUILT_IN, 0.05)
        [request] = services.slow_requests
        loaded.set()
        assert (await asyncio.wait_for(request, 60))[1].text == "Upgrade pip."
