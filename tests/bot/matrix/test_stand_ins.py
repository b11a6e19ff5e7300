"""Faults and features that a real Synapse cannot be made to show in a test."""

import asyncio
import json
import threading
import time
from contextlib import aclosing, asynccontextmanager, suppress

from aiohttp import ClientSession, web
from aiohttp.test_utils import TestServer

from bot.app import run_bot
from bot.core.config import Matrix, load_config
from bot.core.services import Services
from bot.matrix.homeserver import PAGE, Homeserver
from tests.bot.matrix.world import body


def serving(handler):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    return TestServer(app, host="127.0.0.1")


@asynccontextmanager
async def running(world):
    """The bot in this process, where a test can reach into it."""
    with Services(load_config(world.bot.config_file)) as services:
        task = asyncio.create_task(run_bot(services, 0))
        try:
            await asyncio.sleep(0)
            async with asyncio.timeout(90):
                while services.problems and not task.done():
                    await asyncio.sleep(0.02)
            yield
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def test_a_server_name_leads_to_its_api_and_is_never_given_the_token(new_world, synapse):
    account, headers = new_world().account, []

    async def site(request):
        headers.append(request.headers.get("Authorization"))
        if request.path == "/.well-known/matrix/client":
            return web.json_response({"m.homeserver": {"base_url": synapse.url + "/"}})
        return web.Response(status=404, text="<html>a web site</html>")

    async with serving(site) as server:
        config = Matrix(homeserver=str(server.make_url("")), user_id=account.id, access_token=account.token)
        async with aclosing(Homeserver(config)) as homeserver:
            assert await homeserver.log_in(None) == account.device
    assert headers == [None, None]


async def forward(request, session, synapse, status=None):
    headers = {name: value for name, value in request.headers.items() if name == "Authorization"}
    url, data = synapse.url + request.raw_path, await request.read()
    async with session.request(request.method, url, data=data, headers=headers) as answer:
        return web.Response(status=status or answer.status, body=await answer.read())


async def test_one_rooms_slow_history_holds_up_no_other_room(new_world, synapse):
    asked, released = threading.Event(), threading.Event()

    async def slow(request):
        if request.query.get("dir") == "b" and room in request.path:
            asked.set()
            await asyncio.to_thread(released.wait, 90)
        return await forward(request, session, synapse)

    def converse():
        other = world.room()
        for number in range(PAGE + 5):
            world.admin.say(room, f"message {number}")
        world.admin.invite(room, world.account)
        assert asked.wait(90)
        command = world.admin.say(room, "!threads")
        world.admin.ask(other, "!help")
        assert world.stored(room) == []
        released.set()
        assert "latest threads" in body(world.admin.answer_to(room, command))
        assert len(world.stored(room)) == PAGE + 5

    async with ClientSession() as session, serving(slow) as proxy:
        world = new_world(matrix={"homeserver": str(proxy.make_url(""))})
        room = world.empty_room()
        async with running(world):
            await asyncio.to_thread(converse)


async def test_every_kind_of_request_may_fail_once_even_after_it_took_effect(new_world, synapse):
    seen = set()

    async def flaky(request):
        kind = next(
            (
                word
                for word in ("/send/", "/join/", "/messages", "since=", "createRoom")
                if word in str(request.rel_url)
            ),
            None,
        )
        key = request.path if kind == "/send/" else kind
        first = key is not None and key not in seen
        seen.add(key)
        if first and kind != "/send/":
            return web.Response(status=502, text="Bad Gateway")
        return await forward(request, session, synapse, 504 if first else None)

    def converse():
        room = world.empty_room()
        world.admin.say(room, "from before")
        world.bring_bot(room)
        assert "from before" in body(world.admin.ask(room, "!thread"))
        world.admin.say(room, "!thread all")
        direct = world.admin.accept_direct_chat()
        world.wait_for_posts(direct, 1)
        world.catch_up(room)
        assert (len(world.posts(room)), len(world.posts(direct))) == (4, 1)

    async with ClientSession() as session, serving(flaky) as proxy:
        world = new_world(matrix={"homeserver": str(proxy.make_url(""))})
        async with running(world):
            await asyncio.to_thread(converse)
    assert {"/join/", "since=", "createRoom"} <= seen


async def test_direct_chats_and_gaps_work_on_servers_that_differ_from_synapse(new_world, synapse):
    """Tuwunel delivers no invitation that is a state event, and reports no failure of one in `createRoom`.

    Dendrite leaves out the first event after a sync's token. Synapse limits new rooms.
    """
    limited = threading.Event()

    async def other(request):
        if request.method == "PUT" and "/state/m.room.member/" in request.path:
            return web.json_response({"event_id": "$undelivered"})
        if request.path.endswith("/createRoom"):
            if limited.is_set():
                return web.json_response(
                    {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 62_000}, status=429
                )
            without = await request.json() | {"invite": []}
            return web.json_response(
                await asyncio.to_thread(world.account.call, "POST", "createRoom", body=without)
            )
        answer = await forward(request, session, synapse)
        if request.query.get("dir") == "f" and request.query["from"].startswith("s"):
            page = json.loads(answer.body)
            return web.json_response(page | {"chunk": page["chunk"][1:]})
        return answer

    def log_in():
        ada, ben = world.people("Ada", "Ben")
        room = world.room(ada, ben)
        ada.say(room, "!login")
        assert "/login?token=" in body(world.wait_for_posts(ada.accept_direct_chat(), 1, ada)[0])
        limited.set()
        assert "Start a direct chat with me" in body(ben.ask(room, "!login"))
        lasts = f"SELECT expires - created FROM credentials WHERE user_id = '{ben.id}'"
        assert world.rows(lasts)[0][0] > 3600
        began = time.time()
        assert "/login?token=" in body(world.wait_for_posts(world.direct_chat(ben), 1, ben)[0])
        assert 600 < world.rows(lasts)[0][0] < 700 + time.time() - began
        world.catch_up(room)
        return room

    def miss():
        world.admin.say(room, "the first that was missed")
        for _ in range(PAGE + 1):
            world.admin.send(room, {}, "org.example.noise")

    async with ClientSession() as session, serving(other) as proxy:
        world = new_world(matrix={"homeserver": str(proxy.make_url(""))})
        async with running(world):
            room = await asyncio.to_thread(log_in)
        await asyncio.to_thread(miss)
        async with running(world):
            await asyncio.to_thread(world.catch_up, room)
    assert world.stored(room) == ["the first that was missed"]
