"""What a sync leaves out because too much was said since the one before."""

import asyncio
import threading

from aiohttp import ClientSession, web

from bot.cli.demo.processes import wait_until
from bot.matrix.homeserver import PAGE
from tests.bot.matrix.test_stand_ins import forward, running, serving
from tests.bot.matrix.world import body, unbraid


def fill_timeline(person, room):
    for _ in range(PAGE):
        person.send(room, {}, "org.example.noise")


async def test_a_rate_limited_gap_keeps_its_progress_and_holds_up_no_other_room(new_world, synapse):
    words, starts, lifted = [f"message {number}" for number in range(12)], [], threading.Event()

    async def limited(request):
        if request.query.get("dir") != "f":
            return await forward(request, session, synapse)
        if len(starts) == 2 and not lifted.is_set():
            return web.json_response({"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 100}, status=429)
        starts.append(request.query["from"])
        return await forward(request.clone(rel_url=request.rel_url.update_query(limit=4)), session, synapse)

    def miss():
        for each in words:
            world.admin.say(room, each)
        fill_timeline(world.admin, room)
        return world.admin.say(room, "!threads")

    def while_limited():
        wait_until(lambda: len(world.stored(room)) == 8, "the first pages")
        world.admin.ask(other, "!help")
        assert world.stored(room) == words[:8]

    async with ClientSession() as session, serving(limited) as proxy:
        world = new_world(matrix={"homeserver": str(proxy.make_url(""))})
        async with running(world):
            room, other = await asyncio.to_thread(lambda: (world.room(), world.room()))
            await asyncio.to_thread(world.catch_up, room)
        command = await asyncio.to_thread(miss)
        async with running(world):
            await asyncio.to_thread(while_limited)
        lifted.set()
        async with running(world):
            assert "threads" in body(await asyncio.to_thread(world.admin.answer_to, room, command))
    assert world.stored(room) == words and len(starts) == len(set(starts))


def test_all_since_a_join_is_read_though_the_join_lies_in_a_gap(new_world):
    world = new_world(bot={"backfill": 0}).start()
    ada, ben = world.people("Ada", "Ben")
    home = world.room(ada, ben)
    world.thread_of([person.say(home, "erase this") for person in (ada, ben)][-1])
    world.bot.stop()
    stayed, left = world.empty_room(), world.empty_room(ada)
    world.admin.say(stayed, "before the join")
    direct = ben.create_room(is_direct=True, invite=[world.account.id], preset="private_chat")
    said = ((world.admin, stayed, "after the join"), (ada, left, "!optout"), (ben, direct, "!optout"))
    for person, room, words in said:
        world.account.join(room)
        person.say(room, words)
        fill_timeline(person, room)
    world.account.leave(left)
    world.start()
    wait_until(lambda: world.stored(home) == ["", ""], "both opt-outs", 30)
    world.catch_up(stayed)
    assert world.stored(stayed) == ["after the join"]
    assert world.rows("SELECT peer FROM matrix_rooms WHERE matrix_id = :room", room=direct) == [(ben.id,)]


def test_backfill_leaves_to_the_bot_what_it_has_yet_to_read_whatever_the_clocks_say(new_world):
    world = new_world(bot={"backfill": 1}).start()
    room, admin = world.empty_room(), world.admin
    admin.say(room, "from the future", time=4e9)
    admin.say(room, "old")
    admin.say(room, "from 1970", time=1)
    world.catch_up(world.bring_bot(room))
    world.bot.stop()
    admin.say(room, "!mode paused")
    admin.say(room, "off the record", time=1)
    result = unbraid("backfill", "--room", room, "--config", world.bot.config_file)
    assert "1 that the bot has yet to read" in result.stdout
    assert world.stored(room) == ["from the future", "old", "from 1970"]
