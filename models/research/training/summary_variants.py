"""More training threads, made from the labelled ones: earlier stages, other endings and other alphabets."""

import json
import string
from dataclasses import replace
from random import Random

from models.message import Message
from models.research.labels import LABELS
from models.research.labels.summaries import LabelledThread, Labels
from models.summary.values import Category, Excerpt, PassageRole, State

_ALPHABETS = (
    "абцдефгхийклмнопярстувшжыз",
    "αβψδεφγηιξκλμνοπχρστθωςύυζ",
    "的一是不了人我在有他这中大来上国个到说们为子和你地出",
    "ebcdiwghajklnmupqrztofvxys",
    "ovgtupkjehcrnlabxmzdifqwys",
)
"""Stand in for the letters a to z, which gives text that the encoder cannot read."""
_INVENTED = json.loads((LABELS / "summary-replies.json").read_bytes())
_REPLIES: dict[str, list[str]] = _INVENTED["replies"]


_FOREIGN = {"success": "foreign thanks", "failure": "foreign failure", "undecided": "foreign undecided"}
_FOREIGN_SHARE = 0.3


def earlier_stage(thread: LabelledThread, random: Random) -> LabelledThread | None:
    """The thread before its last messages came, if the labels tell what was true then."""
    labels, messages = thread.labellings[0], thread.messages
    if len(messages) < 2:
        return None
    # Short stages are the ones that a live thread is most often read in.
    messages = messages[: min(random.randrange(1, len(messages)) for _ in range(2))]
    ids = {message.id for message in messages}
    question, answer, outcome, points = (
        tuple(each for each in role if each in ids)
        for role in (labels.question, labels.answer, labels.outcome, labels.points)
    )
    if not (question or points):
        return None
    if labels.category is Category.TRACKED and answer:
        return None
    state = labels.state
    if state is not State.DISCUSSION:
        asker = next(message.sender for message in messages if message.id == question[0])
        replied = any(message.sender != asker for message in messages)
        failed = labels.outcome and labels.state is not State.RESOLVED
        if not answer and replied and (failed or (labels.phrases and labels.answer)):
            # Advice that failed later was an answer until then, and labels of sentences name only the fix.
            return None
        state = State.UNANSWERED if not answer else state if outcome else State.ANSWERED
    category = labels.category and (labels.category if state is State.DISCUSSION else Category(state))
    labels = replace(
        labels,
        state=state,
        category=category,
        question=question,
        answer=answer,
        outcome=outcome,
        points=points,
    )
    return LabelledThread(thread.file, messages, (labels,))


def other_ending(thread: LabelledThread, random: Random) -> LabelledThread | None:
    """A real question, perhaps with its real answer, and invented replies of known kinds."""
    labels = thread.labellings[0]
    by_id = {message.id: message for message in thread.messages}
    if (
        labels.unsure
        or labels.category is Category.TRACKED
        or labels.question[:1] != (thread.messages[0].id,)
    ):
        return None
    question = thread.messages[0]
    answer = by_id[labels.answer[0]] if labels.answer else question

    asker, other = question.sender, "someone"
    messages = [question]

    def reply(kind: str, sender: str) -> str:
        text = random.choice(_REPLIES[kind])
        if kind in _FOREIGN and random.random() < _FOREIGN_SHARE:
            text = random.choice(_REPLIES[_FOREIGN[kind]])
        elif kind == "failure" and random.random() < 0.5:
            text = f"{random.choice(_REPLIES['before a failure'])} {text[0].lower()}{text[1:]}"
        text = random.choice([text, text.lower(), text.rstrip(".!")])
        if messages[-1].sender != sender and random.random() < 0.15:
            text = f"@{messages[-1].speaker} {text}"
        time = messages[-1].time + random.choice([30, 600, 9000])
        messages.append(Message(f"invented {len(messages)}", time, sender, text))
        return messages[-1].id

    def labelled(state: State, right: tuple[str, ...] = (), outcome: tuple[str, ...] = ()) -> LabelledThread:
        return LabelledThread(
            thread.file, messages, (Labels(state, (question.id,), right, outcome, Category(state)),)
        )

    if answer.sender == asker or random.random() < 0.25:
        if random.random() < 0.2:
            reply("reminder", asker)
        else:
            reply("no answer", other)
            if random.random() < 0.3:
                reply("thanks", asker)
        return labelled(State.UNANSWERED)
    if random.random() < 0.15:
        reply("no answer", other)
    ending = random.choice(
        [
            "success",
            "success",
            "failure",
            "failure",
            "undecided",
            "undecided",
            "bystander",
            "second try",
            "retraction",
        ]
    )
    if ending == "second try" and random.random() < 0.5:
        reply("advice", other)
        reply("failure", asker)
    messages.append(answer)
    if ending == "failure":
        if random.random() < 0.2:
            reply("thanks", asker)
        return labelled(State.UNANSWERED, outcome=(reply("failure", asker),))
    if ending == "retraction":
        reply("success", asker)
        return labelled(State.UNANSWERED, outcome=(reply("retraction", asker),))
    if ending in ("undecided", "bystander"):
        if ending == "undecided" and random.random() < 0.2:
            reply("thanks", asker)
        reply(*(("success", other) if ending == "bystander" else ("undecided", asker)))
        return labelled(State.ANSWERED, (answer.id,))
    right = answer.id
    if ending == "second try" and len(messages) == 2:
        reply("failure", asker)
        right = reply("advice", other)
    return labelled(
        State.RESOLVED, (right,), (reply(random.choice(["success", "success", "thanks"]), asker),)
    )


def other_alphabet(thread: LabelledThread, random: Random) -> LabelledThread:
    """Teaches the network to go by punctuation, turns and the asker's last word in an unknown language."""
    alphabet = random.choice(_ALPHABETS[:1] + _ALPHABETS)
    letters = str.maketrans(string.ascii_letters, alphabet + alphabet.upper())
    labels = thread.labellings[0]
    outcomes = set(labels.outcome) - set(labels.answer) if labels.question else ()
    replies = _REPLIES["foreign thanks" if labels.state is State.RESOLVED else "foreign failure"]

    def rewritten(message: Message) -> Message:
        if message.id in outcomes:
            return replace(message, text=random.choice(replies))
        words = message.text.split(" ")
        return replace(
            message, text=" ".join(word if "://" in word else word.translate(letters) for word in words)
        )

    return replace(thread, messages=[rewritten(message) for message in thread.messages], posted_title="")


def other_language(random: Random) -> LabelledThread:
    """A short invented exchange in a language that has another script."""
    lines = random.choice(list(_INVENTED["exchanges"].values()))
    ending = random.choice(["success", "success", "success", "failure", "undecided", "advice", "closing"])
    problem, closing, advice, last = (
        random.choice(lines[kind]) for kind in ("problem", "closing", "advice", ending)
    )
    stop = random.choice(["。", "，"] if closing[-1] in "？。！" else [". ", ", "])
    texts = [problem + stop + closing, advice, last][: {"closing": 1, "advice": 2}.get(ending, 3)]
    messages = [Message(str(n), 90.0 * n, "ab"[n % 2], text) for n, text in enumerate(texts)]
    state = {"success": State.RESOLVED, "failure": State.UNANSWERED, "closing": State.UNANSWERED}.get(
        ending, State.ANSWERED
    )
    title = Excerpt("0", 0, len(problem))
    phrases: dict[PassageRole, tuple[Excerpt, ...]] = {PassageRole.PROBLEM: (title,)}
    if answer := ("1",) * (state is not State.UNANSWERED):
        phrases[PassageRole.FIX] = (Excerpt("1", 0, len(advice)),)
    outcome = ("2",) * (ending in ("success", "failure"))
    labels = Labels(state, ("0",), answer, outcome, Category(state), title=title, phrases=phrases)
    return LabelledThread("invented", messages, (labels,), problem)
