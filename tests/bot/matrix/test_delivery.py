"""Gaps, outages, rate limits, and several processes on one database."""

import resource
import time

from bot.cli.demo.processes import NO_RATE_LIMITS, wait_until
from bot.core.json_fields import text_at
from tests.bot.matrix.world import body, unbraid


def replied_to(post):
    return text_at(post, "content", "m.relates_to", "m.in_reply_to", "event_id")


def test_all_that_was_missed_is_paged_in_and_a_missed_command_answered_once(new_world):
    world = new_world().start()
    room = world.room()
    assert world.bot.stop() == 0
    asked = world.admin.say(room, "!help")
    for number in range(230):
        world.admin.say(room, f"message {number}")
    invited = world.empty_room()
    world.admin.invite(invited, world.account)
    world.start().wait_for_posts(invited, 1)
    world.wait_for_posts(room, 1)
    world.bot.stop(kill=True)
    world.start().catch_up(room)
    assert world.stored(room) == [f"message {number}" for number in range(230)]
    assert [replied_to(post) for post in world.posts(room)].count(asked) == 1


def test_a_post_that_was_sent_but_not_noted_is_not_sent_twice(new_world):
    world = new_world().start()
    room = world.room()
    world.catch_up(room)
    world.bot.stop()
    # As if the bot had died between the homeserver's answer and its own commit, and missed the echo too.
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE posts SET event_id = NULL")
        connection.exec_driver_sql(
            "INSERT INTO outbox SELECT id, matrix_room_id, '', 0,"
            " json_object('msgtype', 'm.notice', 'body', 'again'), '', 0, 0, 0 FROM posts"
        )
    world.start().catch_up(room)
    assert len(world.posts(room)) == 3 and world.rows("SELECT 1 FROM posts WHERE event_id IS NULL") == []


def test_a_revoked_token_stops_the_bot_with_one_line(new_world):
    world = new_world().start()
    room = world.room()
    world.account.call("POST", "logout")
    world.admin.say(room, "!help")
    assert world.bot.process.wait(90) == 1
    assert "put a new one in matrix.access_token" in world.bot.log.read_text().splitlines()[-1]


def test_an_expired_password_login_is_renewed(new_world, own_synapse):
    synapse = own_synapse(nonrefreshable_access_token_lifetime="4s", refreshable_access_token_lifetime="4s")
    world = new_world(synapse, password=True)
    room = world.empty_room(world.account)
    world.start()
    [token_file] = world.bot.folder.glob("*.keys/*.token")
    first_token = token_file.read_text()

    def renewed():
        world.admin.say(room, "tick", time=time.time())
        return "was renewed" in world.bot.log.read_text()

    wait_until(renewed, "the login to be renewed")
    assert token_file.read_text() != first_token
    world.thread_of(world.admin.say(room, "after the renewal", time=time.time()))


def test_a_room_where_the_bot_may_not_speak_holds_up_nothing(world):
    muted, other = world.room(), world.room()
    world.admin.set_state(muted, "m.room.power_levels", events_default=50)
    for number in range(3):
        world.admin.say(muted, f"!thread {number}")
    world.catch_up(other)
    assert world.bot.log.read_text().count(f"posts to {muted}") == 1


def test_at_the_default_rate_limit_rooms_take_turns_and_erasures_go_first(new_world, own_synapse):
    world = new_world(own_synapse(rc_message={}, rc_admin_redaction=NO_RATE_LIMITS["rc_message"])).start()
    flooder, ada, ben, newcomer = world.people("Flooder", "Ada", "Ben", "New")
    noisy, quiet = world.room(flooder, ben), world.room(ada, history="joined")

    def say(person, room, words):
        """The application service is exempt from the limit, so only the bot feels it."""
        return person.say(room, words, time=time.time())

    doomed = say(ada, quiet, "Where is the bluebird?")
    summary = ada.answer_to(quiet, say(ada, quiet, "!thread"))
    for number in range(25):
        say(flooder, noisy, f"!thread {100 + number}")
    wait_until(lambda: 'part="rate limit"' in world.bot.get("/metrics")[1], "the limit to be reached")
    before = len(world.posts(noisy))
    asked = [say(ada, quiet, "!help") for _ in range(3)]
    bens = say(ben, noisy, "!help")
    ada.redact(quiet, doomed)
    ben.answer_to(noisy, bens)
    answer = ada.answer_to(quiet, asked[0])
    [redaction] = [e for e in ada.events(quiet) if e["content"].get("redacts") == summary["event_id"]]
    assert redaction["origin_server_ts"] <= answer["origin_server_ts"]
    assert len(world.posts(noisy)) <= before + 3 and len(world.posts(quiet)) == 3

    # A reply that waits is checked again when its turn comes.
    say(ada, quiet, "And where is the pelican?")
    say(ada, quiet, "!search pelican")
    newcomer.join(quiet)
    [moved] = world.wait_for_posts(ada.accept_direct_chat(), 1, ada)
    assert "pelican" in body(moved) and "invitation" in body(world.wait_for_posts(quiet, 4)[3])


def test_a_full_disk_loses_nothing(new_world):
    world = new_world().start()
    room = world.room()
    world.catch_up(room)
    # No file of the bot's can grow, or be written beyond its first page.
    pid, unlimited = world.bot.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, unlimited))
    for number in range(5):
        world.admin.say(room, f"message {number}")
    asked = world.admin.say(room, "!threads")
    wait_until(lambda: world.bot.get("/healthz")[0] == 503, "the health check to fail")
    assert world.stored(room) == [] and "Cannot use the database" in world.bot.log.read_text()
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    world.admin.answer_to(room, asked)
    world.bot.wait_until_ready()
    assert world.stored(room) == [f"message {number}" for number in range(5)] and len(world.posts(room)) == 3


def test_a_second_bot_on_sqlite_is_refused(world):
    second = unbraid("run", "--config", world.bot.config_file)
    assert (
        second.returncode == 1 and "Another Unbraid bot" in second.stderr and second.stderr.count("\n") == 1
    )


def test_on_postgresql_a_standby_takes_over_and_accounts_share_the_database(new_world, postgres):
    storage = {"url": postgres.new_database()}
    first = new_world(storage=storage).start()
    standby = new_world(storage=storage, account=first.account, admin=first.admin)
    other = new_world(storage=storage, admin=first.admin)
    standby.bot.launch()
    other.start()
    wait_until(lambda: "stands by" in standby.bot.log.read_text(), "the standby")
    admin, room, others = first.admin, first.room(), other.room()
    admin.say(others, "in the other room")
    question = admin.say(room, "How do I rotate the logs?")
    admin.invite(room, other.account)
    wait_until(lambda: admin.membership(room, other.account) == "leave", "the second account to give way")
    first.catch_up(room)
    first.bot.stop(kill=True)
    admin.say(room, "They fill the disk.", question)
    assert "2 messages" in body(admin.ask(room, "!thread 1")) and len(first.posts(room)) == 3
    assert "other room" in body(admin.ask(others, "!thread 1"))


def test_health_and_metrics_name_no_room_and_no_person(world):
    room = world.room(name="Skunkworks")
    world.admin.say(room, "a secret wombat")
    world.catch_up(room)
    status, metrics = world.bot.get("/metrics")
    assert status == 200 and 'unbraid_commands_total{command="help",outcome="done"}' in metrics
    assert not any(word in metrics for word in ("Skunkworks", "wombat", room, "localhost"))
    assert world.bot.get("/healthz") == (200, '{"status": "ok"}')
