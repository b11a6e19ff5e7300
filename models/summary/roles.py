"""Which messages may be a thread's question, the asker's confirmation and the answer, and their features.

Each function lists options: a place in the thread, or None for "there is none". Rules say what may be an
option at all; a learned score picks among them.
"""

from collections import Counter
from collections.abc import Sequence
from math import log1p

from models.message import Move
from models.summary.cues import Cue, word_set
from models.summary.scorers import Features
from models.summary.turn import Turn

Options = list[tuple[int | None, Features]]

_QUESTION_WITHIN = 12
"""A question that comes later than this is part of a discussion, not its cause."""
_SOLVED = frozenset({Cue.WORKS, Cue.FOUND})
_PROGRESS = _SOLVED | {Cue.NOTICES}
_GOOD_NEWS = _PROGRESS | {Cue.THANKS, Cue.ACCEPTS}
_AUXILIARIES = word_set("is are can could do does did has have should would will any anyone anybody need")
_ASKING_WORDS = _AUXILIARIES | word_set("what whats which where why how who when was were")
_SELF = frozenset({"i", "im", "ive", "my", "me"})
_REQUEST = frozenset({Cue.ASKS, Cue.WANTS, Cue.TROUBLE, Cue.CALL})


def _own_features(turn: Turn) -> Features:
    features: Features = dict.fromkeys(turn.cues, 1.0)
    features.update(
        length=log1p(min(len(turn.content), 20)) - 2,
        tiny=len(turn.words) < 3 and not turn.has_code and not turn.has_link,
        says_little=turn.says_little,
        code=turn.has_code,
        link=turn.has_link,
        question_mark=turn.marked,
        requests=Move.K2 in turn.moves,
        informs=Move.K1 in turn.moves,
        only_asks=turn.only_asks,
        leads_in=turn.message.text.rstrip().endswith(":"),
        about_self=bool(turn.words) and not _SELF.isdisjoint(turn.words[:3]),
        only_requests=Move.K2 in turn.moves and Move.K1 not in turn.moves,
        only_reacts=bool(turn.moves) and Move.K1 not in turn.moves and Move.K2 not in turn.moves,
    )
    return features


def question_options(turns: Sequence[Turn]) -> Options:
    opener = turns[0].sender
    options: Options = []
    asked = said = replies = 0
    for place, turn in enumerate(turns[:_QUESTION_WITHIN]):
        own = turn.sender == opener
        asks = turn.marked or Move.K2 in turn.moves
        inverted = not _AUXILIARIES.isdisjoint(turn.words[:1])
        if asks or inverted or not _REQUEST.isdisjoint(turn.cues):
            features = _own_features(turn)
            features.update(
                first=place == 0,
                inverted=inverted,
                opening=own and not replies,
                place=log1p(place),
                by_opener=own,
                addresses=bool(turn.addressed),
                asked_before=min(asked, 2),
                said_before=log1p(said),
                replies_before=log1p(replies),
                first_to_ask=asks and not asked and not turn.says_little,
                mere_call=Cue.CALL in turn.cues and len(turn.content) < 4,
                command=turn.message.text.startswith(("!", "/")),
            )
            options.append((place, features))
        if not turn.says_little:
            asked += asks
            said += 1
            replies += not own
    # "Can anyone help?" is the question only if the opener has no better one.
    telling = [(place, features) for place, features in options if not features["says_little"]]
    if any(features["by_opener"] for _, features in telling):
        options = telling
    return [(None, _discussion_features(turns[:_QUESTION_WITHIN])), *options]


def _discussion_features(turns: Sequence[Turn]) -> Features:
    """How others respond tells a request without a question mark from a remark."""
    opener = turns[0].sender
    replies = [turn for turn in turns if turn.sender != opener]
    return {
        "none": 1,
        "none_addressed": bool(turns[0].addressed),
        "none_alone": not replies,
        "none_advised": any(Cue.ADVISES in turn.cues or Cue.SUGGESTS in turn.cues for turn in replies[:3]),
        "none_thanked": any(Cue.THANKS in turn.cues for turn in replies),
        "none_thanks": any(Cue.THANKS in turn.cues and turn.sender == opener for turn in turns[1:]),
        "none_asked_back": bool(replies) and replies[0].marked,
    }


def failure_after(turns: Sequence[Turn], question: int, answer: int) -> int | None:
    """The asker's last word that the answer did not help."""
    asker = turns[question].sender
    later = range(len(turns) - 1, answer, -1)
    return next((place for place in later if turns[place].sender == asker and turns[place].fails), None)


def confirmation_options(turns: Sequence[Turn], question: int) -> Options:
    """Only good news from the asker that no later failure takes back may confirm.

    Thanks amid other words may be mere politeness. Plain thanks or a report of success resolve the
    thread, unless the asker goes on to ask more.
    """
    asker = turns[question].sender
    own = [place for place in range(question + 1, len(turns)) if turns[place].sender == asker]
    helped = next(
        (place for place in range(question + 1, len(turns)) if _may_help(turns[place], asker)), len(turns)
    )
    options: Options = []
    asks_later, certain = 0, False
    for later, place in enumerate(reversed(own)):
        turn = turns[place]
        if turn.fails:
            break
        solved = not _SOLVED.isdisjoint(turn.cues)
        hopes = not solved and (Cue.WILL_TRY in turn.cues or _thanks_but(turn))
        if not hopes and (not _GOOD_NEWS.isdisjoint(turn.cues) if place > helped else solved or _dawns(turn)):
            plain = solved or (place > helped and _only_thanks(turn)) or (not later and _dawns(turn))
            certain |= plain and not asks_later
            features = _own_features(turn)
            features.update(
                own_later=log1p(later),
                asks_later=min(asks_later, 2),
                alone=place < helped,
                after_reply=turns[place - 1].sender != asker,
                addresses=bool(turn.addressed),
                solved=solved,
                last_word=place == len(turns) - 1,
                notices_at_last=Cue.NOTICES in turn.cues and not later and not turn.marked,
            )
            options.append((place, features))
        asks_later += turn.marked
    return options[::-1] if certain else [(None, {"none": 1}), *reversed(options)]


def _only_thanks(turn: Turn) -> bool:
    return Cue.THANKS in turn.cues and len(turn.words) <= 6 and not turn.marked


def _dawns(turn: Turn) -> bool:
    """As in "Ah, it looks like I can just pass a flag"."""
    return {Cue.ACCEPTS, Cue.NOTICES} <= turn.cues and Cue.BUT not in turn.cues and not turn.marked


def _thanks_but(turn: Turn) -> bool:
    return "but" in turn.words[:6] and any({Cue.THANKS, Cue.BUT} <= part.cues for part in turn.parts)


def _may_help(turn: Turn, asker: str) -> bool:
    """Whether it is someone else's, and more than a greeting, a command to a bot or a clarifying question."""
    if turn.sender == asker or turn.only_quotes or turn.message.text.startswith("!"):
        return False
    if any(Cue.INVITES in part.cues for part in turn.parts[:2]) and not turn.has_code:
        return False
    if turn.has_link or Cue.SUGGESTS in turn.cues:
        return True
    if turn.only_asks and (Cue.PROBES in turn.cues or not _ASKING_WORDS.isdisjoint(turn.words[:2])):
        return False
    if (
        Cue.SHRUGS in turn.cues
        and len(turn.content) < 3
        and not turn.has_code
        and Cue.ADVISES not in turn.cues
    ):
        return False
    if turn.says_little:
        return Cue.VERDICT in turn.cues or Cue.ADVISES in turn.cues
    return not (Cue.GREETING in turn.cues and len(turn.content) < 3 and len(turn.parts) == 1)


def answer_options(turns: Sequence[Turn], question: int, confirmation: int | None) -> Options:
    """A confirmed thread has an answer, if only the asker's own word that it is solved."""
    asked = turns[question]
    asker = asked.sender
    end = len(turns) if confirmation is None else confirmation
    thanked = set() if confirmation is None else turns[confirmation].addressed
    helpers = Counter(turn.sender for turn in turns[question + 1 :] if turn.sender != asker)
    last_helper = next(
        (turn.sender for turn in reversed(turns[question:end]) if _may_help(turn, asker)), None
    )
    reactions = _reactions(turns, asker)
    by_id = {turn.message.id: turn.sender for turn in turns}
    confirmed_words = set() if confirmation is None else turns[confirmation].content - asked.content
    options: Options = [(None, {"none": 1})] if confirmation is None else []
    spoken: Counter[str] = Counter()
    told = 0
    for place in range(question + 1, len(turns)):
        turn, reaction = turns[place], reactions[place]
        if turn.sender == asker:
            if place == confirmation or (not _PROGRESS.isdisjoint(turn.cues) and not turn.fails):
                own = {"own": 1, "own_confirms": place == confirmation, "own_found": Cue.FOUND in turn.cues}
                own |= {
                    "own_asks": turn.marked,
                    "own_thanks": Cue.THANKS in turn.cues,
                    "own_code": turn.has_code,
                }
                options.append((place, own | {"own_length": log1p(min(len(turn.content), 20)) - 2}))
            continue
        if not _may_help(turn, asker):
            continue
        addressed = turn.addressed | (
            {by_id[turn.message.reply_to]} if turn.message.reply_to in by_id else set()
        )
        features = _own_features(turn)
        features.update(
            first_reply=not spoken,
            told_before=log1p(told),
            first_to_tell=not told and Move.K1 in turn.moves,
            own_before=log1p(spoken[turn.sender]),
            share_of_help=helpers[turn.sender] / helpers.total(),
            to_asker=asker in addressed,
            to_other=bool(addressed) and asker not in addressed,
            on_topic=log1p(len(turn.content & asked.content)),
            first_verdict=Cue.VERDICT in turn.cues and not spoken,
            asks_and_advises=turn.marked and Cue.ADVISES in turn.cues,
            after_asker=turns[place - 1].sender == asker,
            thanked=turn.sender in thanked,
            other_thanked=bool(thanked) and turn.sender not in thanked,
            last_helper=confirmation is not None and turn.sender == last_helper,
            too_late=place > end,
            to_confirmation=log1p(end - place - 1) if confirmation is not None and place < end else 0,
            then_more=place + 1 < len(turns) and turns[place + 1].sender == turn.sender,
            replies_before=log1p(spoken.total()),
            echoed=bool(turn.content & confirmed_words),
        )
        if reaction:
            features.update(
                then_failure=reaction.fails,
                then_thanks=Cue.THANKS in reaction.cues,
                then_works=Cue.WORKS in reaction.cues,
                then_accepts=Cue.ACCEPTS in reaction.cues or Cue.WILL_TRY in reaction.cues,
                then_question=reaction.marked,
                then_but=Cue.BUT in reaction.cues,
                then_reply=turn.marked and _GOOD_NEWS.isdisjoint(reaction.cues),
            )
        options.append((place, features))
        spoken[turn.sender] += 1
        told += Move.K1 in turn.moves and not turn.marked
    return options if confirmation is None else _narrowed(options, turns, question, confirmation)


def _narrowed(options: Options, turns: Sequence[Turn], question: int, confirmation: int) -> Options:
    """What the asker says outranks any score: "I found it myself", "that failed", and who is thanked."""
    asker, confirming = turns[question].sender, turns[confirmation]
    places = {place: features for place, features in options if place is not None}
    if Cue.FOUND in confirming.cues and Cue.THANKS not in confirming.cues and not confirming.addressed:
        return [(place, features) for place, features in places.items() if turns[place].sender == asker]
    failure = failure_after(turns[:confirmation], question, question) or question
    advice = [place for place in places if place < confirmation and turns[place].sender != asker]
    advice = [place for place in advice if turns[place].sender in confirming.addressed] or advice
    advice = [place for place in advice if place > failure] or advice
    own = [place for place in places if turns[place].sender == asker]
    if advice:
        own = [place for place in own if _tells_how(turns[place])]
    return [(place, places[place]) for place in sorted(advice + own)]


def _tells_how(turn: Turn) -> bool:
    return not turn.cues.isdisjoint((Cue.FOUND, Cue.NOTICES)) and (len(turn.content) > 4 or turn.has_code)


def _reactions(turns: Sequence[Turn], asker: str) -> list[Turn | None]:
    """For each message, the asker's next one."""
    following: list[Turn | None] = []
    latest = None
    for turn in reversed(turns):
        following.append(latest)
        if turn.sender == asker:
            latest = turn
    return following[::-1]
