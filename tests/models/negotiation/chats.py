"""Invented chats, and the five constraints written out a second time, from the paper's words."""

from collections import defaultdict

from hypothesis import strategies as st

from models.message import Message, Move, Origin, ThreadedMessage


def chat(*lines):
    """Messages twenty seconds apart, from lines such as "ana: hello"."""
    return [Message(str(at), 20.0 * at, *line.split(": ", 1)) for at, line in enumerate(lines)]


def sequenced(negotiator, messages):
    """The messages as one thread."""
    return negotiator.resequence(
        [ThreadedMessage(m, 1, None, 1.0, Origin.MODEL, (), ()) for m in messages], 0, 1
    )


def coded(thread):
    return [[(s.move.value, s.sequence) for s in placed.sentences] for placed in thread]


def broken_by(before, speaker, move):
    """The constraints that a sentence breaks, given the (speaker, move) pairs of its sequence so far."""
    moves = [earlier for _, earlier in before]
    series = before[moves.index(Move.K1) :] if Move.K1 in moves else []
    broken = {
        1: move is Move.K2 and Move.K1 in moves,
        2: move is Move.FEEDBACK and all(who == speaker for who, _ in before),
        3: move is Move.FEEDBACK and not before,
        4: move is Move.K1 and (speaker, Move.K2) in before,
        5: move is Move.K1 and any(turn != (speaker, Move.K1) for turn in series),
    }
    return {number for number, is_broken in broken.items() if is_broken}


def assert_well_formed(log):
    sequences, thread_of = defaultdict(list), {}
    for placed in log:
        for sentence in placed.sentences:
            before = sequences[sentence.sequence]
            assert sentence.opens == (not before)
            assert not broken_by(before, placed.message.sender, sentence.move)
            assert thread_of.setdefault(sentence.sequence, placed.thread) == placed.thread
            before.append((placed.message.sender, sentence.move))


PHRASES = (
    "How do I mount it?",
    "My build fails.",
    "Try the other driver.",
    "It is in the docs.",
    "Thanks!",
    "Ok.",
    "Hi all!",
    "Which version?",
    "\n```\nmake all\n```\n",
)
_texts = st.lists(st.sampled_from(PHRASES), max_size=5).map(" ".join) | st.text(max_size=20)
_said = st.tuples(st.sampled_from(["ana", "ben", "cem"]), _texts, st.sampled_from([-60, 0, 15, 400, 10**6]))


@st.composite
def chats(draw):
    time, messages = 0.0, []
    for at, (sender, text, pause) in enumerate(draw(st.lists(_said, min_size=1, max_size=25))):
        time += pause
        messages.append(Message(str(at), time, sender, text))
    return messages
