"""A room in which the bot's posts count as sent at once, so that people can reply and react to them."""

from sqlalchemy import select

from storage import posts, satisfaction
from storage.tables import outbox
from storage.tables import posts as post_rows
from storage.visibility import OPERATOR
from tests.bot.ingest.feed import ADA, BEN, event, say, start


class Chat:
    def __init__(self, feed, threads=3):
        self.feed = feed
        self.questions = [start(ADA, f"How do I rotate log number {n}?") for n in range(threads)]
        feed.sync(*self.questions, *(say(BEN, "Use logrotate.", each) for each in self.questions))

    def send(self, *events):
        """Returns the bot's posts, each as its content with its event id."""
        self.feed.sync(*events)

        def deliver(connection):
            query = select(post_rows.c.transaction_id, outbox.c.matrix_room_id, outbox.c.content)
            rows = connection.execute(query.join_from(outbox, post_rows).order_by(post_rows.c.id)).all()
            for transaction, room, _ in rows:
                posts.confirm(connection, transaction, room, f"${transaction}")
            return [content | {"event_id": f"${transaction}"} for transaction, _, content in rows if content]

        return self.feed.services.transact(deliver)

    def ask(self, user, command, reply_to=None):
        [post] = self.send(say(user, command, reply_to))
        return post

    def ratings(self):
        return self.feed.read(satisfaction.latest_ratings, self.feed.room_id, OPERATOR, 10_000)

    def counted(self):
        found = (each for each in self.ratings() if each.counted)
        return sorted(((e.thread, e.scale, e.value, e.bad_case or e.fault) for e in found), key=str)


def react(user, post, key):
    relation = {"rel_type": "m.annotation", "event_id": post["event_id"], "key": key}
    return event(user, "m.reaction", {"m.relates_to": relation})


def listed(reply):
    return [int(line.split(" ")[0]) for line in reply.splitlines() if line[0].isdigit() and " · " in line]
