"""Which model threads a room, and what erasures do to it."""

import time
import weakref
from dataclasses import replace

import pytest
from sqlalchemy import text

from bot.core.housekeeping import erase_models
from bot.core.threaders import Threaders, model_of
from bot.learning import schedule
from bot.learning.choices import Models
from bot.threads.corrections import Conflict
from storage import attempts, erasure, room_models, rooms
from storage.attempts import Cause
from tests.bot.learning.invented import NO_BETTER, slow_chat, store
from tests.bot.web.site import ADA, BOT, Room


def in_use(room, base=None):
    return room.site.read(lambda c: model_of(c, base or room.site.services.model, room.id)).version


def placed_by(room):
    query = "SELECT model FROM links JOIN messages USING (position) WHERE room_id = :room ORDER BY position"
    return room.site.read(lambda c: c.scalars(text(query), {"room": room.id}).all())


def is_urgent(room):
    waiting = room.site.read(lambda c: room_models.waiting(c, time.time() + schedule.RELEARN_SECONDS))
    return waiting.get(room.id) is Cause.ERASURE


def test_a_new_model_places_later_messages_of_its_own_room_only(site, room, teach, model):
    other, said = Room(site), [replace(each, root=None) for each in slow_chat(30)]
    for each in (room, other):
        store(site.services, each.id, said[:10])
    before = room.stored()
    version = teach().version
    for each in (room, other):
        store(site.services, each.id, said[10:])
    assert room.stored()[:10] == before
    assert placed_by(room) == [model.version] * 10 + [version] * 20
    assert placed_by(other) == [model.version] * 30
    assert room.grouping() != other.grouping()
    positions = [each.position for each in room.stored()]
    behind = [site.read(lambda c, n=n: room_models.version_behind(c, positions[:n])) for n in (10, 11)]
    assert behind == [model.version, version]


def test_a_restart_changes_no_later_result(site, room, teach, model, monkeypatch):
    said = [replace(each, root=None) for each in slow_chat(24)]
    teach()
    store(site.services, room.id, said)
    straight = [each.threaded for each in room.stored()]
    room.id = Room(site).id
    teach()
    for some in (said[:9], said[9:]):
        monkeypatch.setattr(site.services, "threaders", Threaders(model, 5))
        store(site.services, room.id, some)
    assert [each.threaded for each in room.stored()] == straight


def test_an_idle_rooms_model_leaves_memory(site, room, teach):
    threaders = site.services.threaders
    teach()
    room.say(ADA, "Hello")

    def peek(connection):
        now = rooms.lock(connection, room.id)
        own, threader = threaders.take(connection, now)
        threaders.keep(now, own, threader)
        assert own.network.arrays["cues"] is threaders.base.network.arrays["cues"]
        return weakref.ref(own.network)

    held = site.write(peek)
    assert held() is not None
    threaders.drop_idle(0)
    assert held() is None


def test_a_model_from_another_base_is_set_aside(site, room, teach, model):
    version, upgraded = teach().version, replace(model, version="upgraded")
    assert (in_use(room, upgraded), in_use(room)) == ("upgraded", version)
    models = site.read(lambda c: Models.of(c, room.id, "upgraded"))
    assert (models.is_set_aside, models.usable) == (True, [])


def test_damaged_weights_leave_the_base_model_in_use(site, room, teach, model):
    damage = text("UPDATE networks SET data = :data WHERE attempt_id = :id")
    made = teach()
    site.write(lambda c: c.execute(damage, {"data": b"broken", "id": made.id}))
    room.say(ADA, "Hello")
    assert placed_by(room) == [model.version]


def test_only_a_few_networks_and_records_are_kept(site, room, teach, kept, training_set, monkeypatch):
    monkeypatch.setattr(attempts, "KEPT_ATTEMPTS", 2)
    versions = [teach(strength).version for strength in range(1, 6)]
    for _ in range(3):
        assert teach(NO_BETTER).rival == versions[-1]
    assert kept() == versions[:1:-1] and in_use(room) == versions[-1]
    assert len(site.read(lambda c: attempts.of_room(c, room.id))) == 5
    assert training_set().current is not None


def test_one_attempt_at_a_time(teach, training_set):
    with pytest.raises(Conflict):
        teach(meanwhile=training_set)
    assert teach().outcome == "adopted"


def test_a_model_outlives_a_redacted_message_by_a_day_at_most(
    site, room, chat, teach, kept, pass_time, model
):
    version = teach().version
    room.redact(room.say(ADA, "It never learned from this."))
    pass_time(48)
    assert not is_urgent(room)
    room.redact(chat.answer)
    pass_time(23.5)
    room.redact(chat.aside)
    erase_models(site.services)
    assert is_urgent(room) and kept() == [version]
    pass_time(0.5)
    erase_models(site.services)
    assert (kept(), in_use(room)) == ([], model.version)
    assert is_urgent(room)


@pytest.mark.parametrize("result", [2, 1, NO_BETTER], ids=["another", "the same", "none"])
def test_the_next_attempt_ends_an_outdated_model(room, chat, teach, kept, model, result):
    teach(3)
    teach(1)
    room.redact(chat.answer)
    made = teach(result)
    assert made.rival == model.version
    assert kept() == ([] if result is NO_BETTER else [made.version])
    assert in_use(room) == (made.version or model.version) and not is_urgent(room)


@pytest.mark.parametrize("gave", ["a message", "a correction", "a later correction"])
def test_an_opt_out_leaves_the_model_an_hour(site, room, chat, teach, kept, pass_time, gave):
    leaver = f"@leaver{room.id}:test"
    room.join(leaver)
    room.set_moderators(leaver)
    if gave == "a message":
        room.say(leaver, "Hello")
    if gave == "a correction":
        room.correct("merge", 2, 1, by=leaver)
    version = teach().version
    if gave == "a later correction":
        room.correct("merge", 2, 1, by=leaver)
    site.write(lambda c: erasure.erase_person(c, leaver))
    erase_models(site.services)
    assert kept() == [version]
    pass_time(1)
    erase_models(site.services)
    assert kept() == ([version] if gave == "a later correction" else [])


def test_an_erasure_reaches_the_attempt_that_is_under_way(site, room, chat, teach, kept):
    leaver = f"@leaver{room.id}:test"
    room.say(leaver, "Hello")
    stopped = teach(meanwhile=lambda: site.write(lambda c: erasure.erase_person(c, leaver, 0)))
    assert (stopped.outcome, kept(), is_urgent(room)) == ("stopped", [], True)
    assert teach(meanwhile=lambda: room.redact(chat.answer)).erase_by is not None
    assert teach(2, meanwhile=lambda: site.write(lambda c: erasure.erase_room(c, room.id))) is None
    assert site.read(lambda c: attempts.of_room(c, room.id)) == []


def test_a_room_is_learned_as_labels_gather_and_rests_longer_after_each_miss(
    site, room, teach, pass_time, model
):
    batches = iter(range(100))

    def is_due_after(replies):
        said = [each for each in slow_chat(2 * replies, next(batches)) if each.root][:replies]
        store(site.services, room.id, said)
        return site.read(lambda c: schedule.is_due(c, room.id, model.version))

    assert room.id in site.read(lambda c: schedule.served(c, BOT))
    assert [is_due_after(99), is_due_after(1)] == [False, True]
    teach()
    pass_time(1.1)
    assert [is_due_after(49), is_due_after(1)] == [False, True]
    for _ in range(2):
        teach(NO_BETTER)
    pass_time(3.9)
    assert not is_due_after(50)
    pass_time(0.2)
    assert is_due_after(0)
    site.client().post(f"{room.api}/model/use", model="base")
    pass_time(1000)
    assert not is_due_after(0)
