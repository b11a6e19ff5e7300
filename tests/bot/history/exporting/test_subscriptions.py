"""Digests and follows in a restore."""

from sqlalchemy import select

from storage import subscriptions, tables
from storage.subscriptions import Digest, Follow


def test_subscriptions_are_restored_unless_their_owner_has_opted_out_here(new_community):
    old, new = new_community(), new_community()
    dev = old.room()
    old.say(dev, "@cy:x", "How do I feed an axolotl?")

    def subscribe(connection):
        for user in ("@ada:x", "@ben:x"):
            subscriptions.save_digest(connection, Digest(dev.room_id, user, "daily", 540, 1.9e9))
            subscriptions.add_follow(connection, Follow(dev.room_id, 1, user, 0, None))

    old.do(subscribe)
    new.erase("@ada:x")
    new.restore(old.export())
    for table in (tables.digests, tables.follows):
        assert new.do(lambda connection, t=table: connection.scalars(select(t.c.user_id)).all()) == ["@ben:x"]
