"""Random rooms of invented chat, each in two versions that differ only in what one reader may not see."""

import random

from bot.ingest.timeline import SENT_AT
from tests.bot.ingest.feed import ADA, BEN, BOT, CY, member, say, state

DAN, EVE = "@dan:x", "@eve:x"
TOPICS = (
    ("How do I change the message of my last git commit?", "Run git commit --amend, which opens the editor."),
    ("Why does my container not reach the database?", "Use host.docker.internal in place of localhost."),
    ("How can I rotate the logs of my server?", "Add a file to /etc/logrotate.d for it."),
)
REMARKS = ("That fixed it, thanks!", "It still fails for me.", "Same here.", "Which version is that?")
STEPS = {"ask": 8, "answer": 9, "remark": 6, "edit": 2, "redact": 3, "title": 4, "decide": 2, "merge": 1}
STEPS |= {"look": 5, "come or go": 4, "change history": 5, "change mode": 1, "kick": 1, "send": 9}
STEPS |= {"digest": 2, "optout": 0.4, "repeat": 1, "rate": 2, "write": 3, "pin": 2}


class Script:
    """Its choices depend on the seed alone, and only the words and the replies on `version`."""

    def __init__(self, seed, version, *, for_strangers):
        self.random, self.version, self.for_strangers = random.Random(seed), version, for_strangers
        self.history, self.mode, self.is_here = "shared", "public", False
        self.threads, self.standing, self.decided = [], [], set()
        self.hidden, self.erased = set(), set()
        """Words that the reader must never get, and words that nothing may keep."""
        self.words_of, self.opted_out, self.now, self.count = {}, set(), 0, 0

    @property
    def is_visible(self):
        """Matrix's rule for what is sent now. In the end, the member has joined."""
        if self.for_strangers:
            return self.history == "world_readable"
        return self.is_here or self.history != "joined"

    def steps(self, count):
        """Lists of events, and the names of what the bot does in between."""
        yield (
            self.set_history("world_readable") + self.said(ADA, "!publish on") + self.said(ADA, "!suggest on")
        )
        yield self.said(ADA, "!digest daily here") + self.ask() + self.answer()
        for name in self.random.choices(list(STEPS), list(STEPS.values()), k=count):
            if name == "repeat":
                yield from self.repeat()
            else:
                yield name if name in ("send", "digest") else getattr(self, name.replace(" ", "_"))()
        self.mode = "public"
        yield self.said(ADA, "!mode public") + ([] if self.is_here else self.come_or_go())
        yield from self.regret()
        yield from ("digest", "send")

    def dated(self, event, id=None):
        self.count += id is None
        moment = {"origin_server_ts": int(self.now * 1000), SENT_AT: self.now}
        return event | moment | {"event_id": id or f"${self.count}"}

    def said(self, sender, words, reply_to=None):
        return [self.dated(say(sender, words, reply_to))]

    def marked(self, sender, *choices):
        """One of the texts with a word of its own, by which it can be found. The other is the twin's."""
        own = self.version if not self.is_visible else 0
        word = f"zq{self.count}v{own}x"
        if not self.is_visible:
            self.hidden.add(word)
        if self.mode == "paused" or sender in self.opted_out:
            self.erased.add(word)
        self.words_of.setdefault(sender, set()).add(word)
        return choices[-own].replace(" ", f" {word} ", 1), word

    def message(self, sender, thread, *choices):
        text, word = self.marked(sender, *choices)
        event = self.dated(say(sender, text))
        event["content"]["m.relates_to"] = {"rel_type": "m.thread", "event_id": f"$root{thread}"}
        self.standing.append((event, {word}))
        extra = self.version and not self.is_visible and self.count % 2
        return [event, self.dated(event, f"$more{self.count}")] if extra and sender == ADA else [event]

    def some_thread(self):
        number = len(self.threads) - min(int(self.random.expovariate(0.8)), len(self.threads) - 1)
        return number, *self.threads[number - 1]

    def ask(self, asker=None, topic=None):
        asker, topic = (
            asker or self.random.choice([ADA, DAN, EVE]),
            topic or self.random.randrange(len(TOPICS)),
        )
        if self.mode == "paused" or asker in self.opted_out:
            return []
        self.threads.append((asker, topic))
        follow = self.said(CY, f"!follow {len(self.threads)}") if self.is_here else []
        question = self.message(asker, len(self.threads), TOPICS[topic][0], TOPICS[topic - 1][0])
        return question + [self.dated(each) for each in follow]

    def answer(self):
        number, _, topic = self.some_thread()
        first = self.message(BEN, number, TOPICS[topic][1], REMARKS[2])
        if self.random.random() < 0.4:
            return first
        return first + self.message(BEN, number, "Then run it again with `--force`, and restart.", REMARKS[3])

    def repeat(self):
        """A suggestion is made where the reader cannot see it, and waits until they can."""
        if self.mode == "public":
            yield self.set_history("joined") + (self.come_or_go() if self.is_here else []) + self.ask(DAN, 1)
            [answer] = self.message(BEN, len(self.threads), TOPICS[1][1], TOPICS[0][1])
            self.decided.add(len(self.threads))
            yield [answer, *self.said(ADA, "!resolve", answer)]
            yield self.ask(ADA, 1)
            yield self.set_history("world_readable") + self.come_or_go()
            yield "send"

    def regret(self):
        """The second message of an answer is redacted after a summary has quoted it."""
        yield self.ask(DAN, 1) + self.message(BEN, number := len(self.threads), TOPICS[1][1])
        [second] = self.message(BEN, number, "It also needs the port in the address.")
        yield [second, *self.said(ADA, f"!thread {number}")]
        yield "send"
        yield self.redact(1)

    def rate(self):
        reason, word = self.marked(DAN, "wrong answer", "good title")
        self.erased.discard(word)
        return self.said(DAN, f"!rate 2 {reason}")

    def remark(self):
        number, asker, _ = self.some_thread()
        return self.message(asker, number, *self.random.sample(REMARKS[:2], 2))

    def edit(self):
        target, words = self.random.choice(self.standing)
        text, word = self.marked(None, TOPICS[0][1], REMARKS[1])
        # An edit counts during a pause too, unless its message was never stored.
        self.erased.discard(word)
        words.add(word)
        self.words_of[target["sender"]].add(word)
        event = self.dated(say(target["sender"], f"* {text}"))
        event["content"]["m.new_content"] = {"body": text}
        event["content"]["m.relates_to"] = {"rel_type": "m.replace", "event_id": target["event_id"]}
        return [event]

    def redact(self, back=None):
        if len(self.standing) < 2:
            return []
        target, words = self.standing.pop(-min(back or self.random.choice([1, 1, 2, 4]), len(self.standing)))
        if target["sender"] == ADA:
            return []
        self.erased |= words
        redaction = say(target["sender"], "") | {"type": "m.room.redaction", "redacts": target["event_id"]}
        return [self.dated(redaction)]

    def title(self):
        sender, (target, _) = self.random.choice([ADA, EVE]), self.random.choice(self.standing)
        return self.said(sender, "!title " + self.marked(sender, "About logs", "Broken container")[0], target)

    def write(self):
        sender, (target, _) = self.random.choice([ADA, EVE]), self.random.choice(self.standing)
        return self.said(
            sender, "!answer " + self.marked(sender, "Rotate the logs", "Rebuild the container")[0], target
        )

    def pin(self):
        """Only the console and the API can do this, so it is no event."""
        return "hide" if self.version and not self.is_visible else "pin", self.some_thread()[0]

    def decide(self):
        number = self.some_thread()[0]
        if number in self.decided:
            return []
        self.decided.add(number)
        return self.said(
            ADA, f"!{'discussion' if self.version and not self.is_visible else 'resolve'} {number}"
        )

    def merge(self):
        numbers = self.some_thread()[0], self.some_thread()[0]
        self.decided.update(numbers)
        return self.said(ADA, "!merge {} {}".format(*numbers))

    def look(self):
        return self.said(ADA, self.random.choice([f"!thread {self.some_thread()[0]}"] * 3 + ["!threads"]))

    def come_or_go(self):
        self.is_here = not self.is_here
        events = [self.dated(member(CY, "join" if self.is_here else "leave"))]
        return events + (self.said(CY, "!digest daily") if self.is_here else [])

    def set_history(self, history):
        self.history = history
        return [self.dated(state("m.room.history_visibility", history_visibility=history))]

    def change_history(self):
        return self.set_history(self.random.choice(["joined", "joined", "world_readable", "shared"]))

    def change_mode(self):
        self.mode = self.random.choice(["public", "private", "paused"]) if self.mode == "public" else "public"
        return self.said(ADA, f"!mode {self.mode}")

    def kick(self):
        return [self.dated(member(BOT, "leave")), self.dated(member(BOT)), *self.said(ADA, "!publish on")]

    def optout(self):
        self.opted_out.add(EVE)
        self.erased |= self.words_of.get(EVE, set())
        return self.said(EVE, "!optout")
