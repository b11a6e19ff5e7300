"""Helpers, ✅, `!title` and `!discussion` in a live room. All chat here is invented."""

from tests.bot.matrix.world import body


def test_a_helper_curates_without_matrix_power(world):
    ada, hal = world.people("Ada", "Hal")
    room = world.room(ada, hal)
    question = ada.say(room, "How do I rotate the logs?")
    aside = ada.say(room, "Lunch is at noon.", question)
    assert "helpers and moderators" in body(hal.ask(room, "!title Log rotation", question))
    assert f"{hal.id} is now a helper" in body(world.admin.ask(room, "!helper add Hal"))
    assert "new thread 2" in body(hal.ask(room, "!split", aside))
    assert "counts as a discussion" in body(hal.ask(room, "!discussion", question))
    hal.answer_to(room, title := hal.say(room, "!title Log rotation", question))
    summary = ada.ask(room, "!thread 1")
    assert "Log rotation" in body(summary) and "discussion" in body(summary).lower()
    hal.redact(room, title)
    world.catch_up(room)
    assert ada.event(room, summary["event_id"])["content"] == {}
    assert "Log rotation" not in body(ada.ask(room, "!thread 1"))
    world.admin.ask(room, f"!helper remove {hal.id}")
    assert "Only the person who asked" in body(hal.ask(room, "!resolve 1"))


def test_a_check_mark_chooses_the_answer_in_silence(world):
    ada, ben = world.people("Ada", "Ben")
    room = world.empty_room(ada, ben)
    question = ada.say(room, "How do I rotate the logs?")
    first, second = (ben.say(room, f"Use {tool}.", question) for tool in ("logrotate", "cron"))
    ada.react(room, first, "✅")
    world.bring_bot(room)

    def chosen():
        world.catch_up(room)
        source = "threads JOIN matrix_rooms USING (room_id)"
        return world.rows(f"SELECT given_answer FROM {source} WHERE matrix_id = :room", room=room)

    ben.react(room, second, "✅")
    assert chosen() == [(None,)] and len(world.stored(room)) == 3
    reaction = ada.react(room, second, "✅")
    assert chosen() == [(second,)]
    ada.redact(room, reaction)
    assert chosen() == [(None,)]
    assert len(world.posts(room)) == 4, "the greeting, and three replies to `catch_up`"
