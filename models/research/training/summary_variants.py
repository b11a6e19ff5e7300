"""More training threads, made from the labelled ones: earlier stages, other endings and other alphabets."""

import json
import string
from dataclasses import replace
from random import Random

from models.message import Message
from models.research.labels import LABELS
from models.research.labels.summaries import LabelledThread, Labels
from models.summary.values import Category, State

_ALPHABETS = (
    "абцдефгхийклмнопярстувшжыз",
    "αβψδεφγηιξκλμνοπχρστθωςύυζ",
    "的一是不了人我在有他这中大来上国个到说们为子和你地出",
    "ebcdiwghajklnmupqrztofvxys",
    "ovgtupkjehcrnlabxmzdifqwys",
)
"""Stand in for the letters a to z, which gives text that the encoder cannot read."""
_REPLIES: dict[str, list[str]] = json.loads((LABELS / "summary-replies.json").read_bytes())["replies"]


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
    state = labels.state
    if state is not State.DISCUSSION:
        asker = next(message.sender for message in messages if message.id == question[0])
        replied = any(message.sender != asker for message in messages)
        if not answer and replied and labels.outcome and labels.state is not State.RESOLVED:
            # Advice that failed later was an answer until then.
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
    if labels.unsure or labels.question[:1] != (thread.messages[0].id,):
        return None
    question = thread.messages[0]
    answer = by_id[labels.answer[0]] if labels.answer else question

    asker, other = question.sender, "someone"
    messages = [question]

    def reply(kind: str, sender: str) -> str:
        text = random.choice(_REPLIES[kind])
        if kind == "failure" and random.random() < 0.5:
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
        ["success", "success", "failure", "failure", "undecided", "bystander", "second try"]
    )
    if ending == "second try" and random.random() < 0.5:
        reply("advice", other)
        reply("failure", asker)
    messages.append(answer)
    if ending == "failure":
        if random.random() < 0.2:
            reply("thanks", asker)
        return labelled(State.UNANSWERED, outcome=(reply("failure", asker),))
    if ending in ("undecided", "bystander"):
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
    """Teaches the network to go by punctuation and turns where it does not know the language."""
    alphabet = random.choice(_ALPHABETS)
    letters = str.maketrans(string.ascii_letters, alphabet + alphabet.upper())
    labels = thread.labellings[0]
    thanks = set(labels.outcome) - set(labels.answer) if labels.state is State.RESOLVED else ()

    def rewritten(message: Message) -> Message:
        if message.id in thanks:
            return replace(message, text=random.choice(_REPLIES["foreign thanks"]))
        words = message.text.split(" ")
        return replace(
            message, text=" ".join(word if "://" in word else word.translate(letters) for word in words)
        )

    return LabelledThread(thread.file, [rewritten(message) for message in thread.messages], (labels,))
