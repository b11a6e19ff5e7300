"""The same invented events leave the same text, visible to the same people, whichever way they come in."""

import itertools
import time

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from bot.core.services import Services
from bot.history.importing import paging
from bot.history.importing.backfill import Backfill
from bot.history.importing.throttle import WriteThrottle
from storage import messages, rooms
from tests.bot.history.importing.site import Site
from tests.bot.ingest.feed import ADA, BEN, BOT, Feed, edit, member, redact, say, state

CY, NEWCOMER = "@cy:x", "@new:x"
STEPS = [*["say"] * 5, "edit", "edit", "redact", "redact", "opt", "mode", "visibility", "come or go"]
_sites = itertools.count()


@pytest.fixture(autouse=True)
def _keep_priority(monkeypatch):
    monkeypatch.setattr("bot.history.importing.workers._NICENESS", 0)


class Chat:
    """Invents events, and works out without the bot's code which text must be left of them."""

    def __init__(self, steps):
        self.events = [state("m.room.power_levels", users={ADA: 100}), member(CY)]
        self._versions, self._out, self._paused, self._cy_is_here = {}, set(), False, True
        for number, (step, pick) in enumerate(steps):
            self._take(step, pick, f"words {number}")
        self.events += [say(ADA, "!mode public"), member(NEWCOMER)]
        for number, each in enumerate(self.events):
            each["origin_server_ts"] = int(time.time() - 500 + number) * 1000

    @property
    def texts(self):
        return [versions[-1][1] for versions in self._versions.values()]

    def _take(self, step, pick, words):
        user = [ADA, BEN, CY][pick % (3 if self._cy_is_here else 2)]
        said = [
            each for each in self.events if each["content"].get("body", "").lstrip("* ").startswith("words")
        ]
        target = said[pick % len(said)] if said else None
        if step == "say" or (target is None and step in ("edit", "redact")):
            self.events.append(new := say(user, words))
            if user not in self._out and not self._paused:
                self._versions[new["event_id"]] = [(new["event_id"], words, user)]
        elif step == "edit":
            original = target["content"].get("m.relates_to", target)
            self.events.append(new := edit(target["sender"], original, words))
            self._versions.get(original["event_id"], []).append((new["event_id"], words, target["sender"]))
        elif step == "redact":
            self.events.append(redact(target))
            self._versions.pop(target["event_id"], None)
            for versions in self._versions.values():
                versions[:] = [each for each in versions if each[0] != target["event_id"]]
        elif step == "opt":
            self.events.append(say(user, "!optin" if user in self._out else "!optout"))
            self._out ^= {user}
            self._versions = {id: each for id, each in self._versions.items() if each[0][2] != user}
        elif step == "mode":
            self._paused = not self._paused
            self.events.append(say(ADA, "!mode paused" if self._paused else "!mode public"))
        elif step == "visibility":
            value = ["joined", "shared", "invited", "world_readable"][pick % 4]
            self.events.append(state("m.room.history_visibility", history_visibility=value))
        else:
            self._cy_is_here = not self._cy_is_here
            self.events.append(member(CY, "join" if self._cy_is_here else "leave"))


def stored(services):
    """Each text with its visibility, and the people who may see it."""
    with services.database.read() as connection:
        return {
            each.message.text: (
                each.history,
                {
                    user
                    for user in (ADA, BEN, CY, NEWCOMER)
                    if messages.find(connection, 1, each.message.id, user)
                },
            )
            for each in messages.every(connection, 1)
            if not each.erased
        }


def as_history(live):
    """Imported messages that were not shared are the operator's alone, since nobody knows who was there."""
    return {
        text: (visibility, people if visibility in ("shared", "world_readable") else set())
        for text, (visibility, people) in live.items()
    }


@pytest.mark.slow
@settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(steps=st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 99)), min_size=30, max_size=45))
def test_every_road_stores_the_same_text_for_the_same_people(tmp_path, steps):
    chat, site, other = Chat(steps), *(Site(tmp_path / str(next(_sites))) for _ in range(2))
    beginning = [state("m.room.create", room_version="12"), member(ADA), member(BEN)]
    everything = [*(each | {"origin_server_ts": 10**12} for each in beginning), *chat.events]
    with Services(site.config) as services:
        feed = Feed(services)
        feed.sync(*chat.events)
        live, export = stored(services), site.folder / "export.jsonl"
        assert list(live) == chat.texts
        site.run("export", "--out", export)

        def after_erasing(road):
            site.run("erase", "--room", feed.room, "--yes")
            assert stored(services) == {}
            road()
            return stored(services)

        def backfill():
            reader = Backfill(services, WriteThrottle(services), None, print, join=False)
            reader._store(feed.read(rooms.find_matrix_room, feed.room), paging._read(everything, BOT))

        def join():
            feed.sync(member(BOT, "leave"), member(CY, "leave"), member(NEWCOMER, "leave"))
            feed.sync(*everything, member(BOT))

        assert other.run("import", export).exit_code == 0
        with Services(other.config) as restored:
            assert stored(restored) == live
        assert after_erasing(backfill) == as_history(live)
        log = [each | {"room_id": feed.room} for each in everything]
        assert after_erasing(lambda: site.take(log)) == as_history(live)
        assert after_erasing(lambda: site.run("import", export, "--room", 1)) == as_history(live)
        assert after_erasing(join) == live
