"""Which messages may be a thread's answer, and their features."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import log1p

from models.message import Move
from models.summary.cues import Cue
from models.summary.roles import (
    GOOD_NEWS,
    PROGRESS,
    Options,
    failure_after,
    may_help,
    own_features,
    promises,
    solves_alone,
    word_features,
)
from models.summary.scorers import Features
from models.summary.turn import Turn

_NO_ANSWER: tuple[None, Features] = (None, {"none": 1})
_NEARBY = 8
"""How many later messages may take up a reply's words."""
_MOST_READ = 400
_TECHNICAL = re.compile(r"\w[-_./(=]\w|\s--?\w|`|::|[a-z][A-Z]")
_SMILEY = re.compile(r"[:;]-?[()DPp]|:[a-z_]{3,30}:|\blol\b|haha|hehe|[😀-😏]")
_CHANNEL = re.compile(r"(?<![\w/])#[a-z]")


def answer_options(turns: Sequence[Turn], question: int, confirmation: int | None) -> Options:
    """Thanks may be for no answer at all. A report of success has one, if only that report."""
    replies = dict(_replies(turns, question, confirmation))
    own = dict(_askers_own(turns, question, confirmation, min(replies, default=len(turns))))
    options: Options = [*sorted((replies | own).items())]
    if confirmation is None:
        return [_NO_ANSWER, *options]
    confirming = turns[confirmation]
    if solves_alone(confirming):
        return list(own.items())
    credited = _credited(turns, question, confirmation, replies)
    for place, features in options:
        features.update(confirmed=1, credited=place in credited)
    if credited:
        # What the asker says outranks any score: what worked is not what failed before.
        advice = credited if Cue.WORKS in confirming.cues else {p for p in replies if p < confirmation}
        kept = advice | {place for place in own if _tells(turns[place])}
        options = [(place, features) for place, features in options if place in kept]
    return [_NO_ANSWER, *options] if PROGRESS.isdisjoint(confirming.cues) else options


def _credited(turns: Sequence[Turn], question: int, confirmation: int, replies: Iterable[int]) -> set[int]:
    """The advice that a confirmation may mean: of the person whom it names, since the last failure."""
    asker, named = turns[question].sender, turns[confirmation].addressed
    failure = failure_after(turns[:confirmation], question, question) or question
    advice = {place for place in replies if place < confirmation and may_help(turns[place], asker)}
    advice = {place for place in advice if turns[place].sender in named} or advice
    return {place for place in advice if place > failure} or advice


def _askers_own(
    turns: Sequence[Turn], question: int, confirmation: int | None, first_reply: int
) -> Iterator[tuple[int, Features]]:
    places = [p for p in range(question + 1, len(turns)) if turns[p].sender == turns[question].sender]
    for place in places:
        turn = turns[place]
        progress = not PROGRESS.isdisjoint(turn.cues) and not turn.fails
        explains = confirmation is not None and abs(place - confirmation) == 1
        shows = (Move.K1 in turn.moves and not turn.marked and not turn.fails) or (
            place == places[-1] and turn.has_link
        )
        if place == confirmation or progress or explains or shows:
            features = own_features(turn) | word_features(turn)
            features.update(
                any=1,
                confirms=place == confirmation,
                progress=progress,
                solves_alone=solves_alone(turn),
                success=Cue.WORKS in turn.cues and Cue.THANKS not in turn.cues and len(turn.content) > 6,
                last=place == places[-1],
                alone=place < first_reply,
                confirms_alone=place == confirmation and place < first_reply,
                addresses=bool(turn.addressed),
                after_confirmation=confirmation is not None and place > confirmation,
                technical=_technical(turn),
            )
            yield place, {f"own {name}": value for name, value in features.items()}


def _replies(
    turns: Sequence[Turn], question: int, confirmation: int | None
) -> Iterator[tuple[int, Features]]:
    asked = turns[question]
    asker = asked.sender
    end = len(turns) if confirmation is None else confirmation
    thanked = set() if confirmation is None else turns[confirmation].addressed
    reactions = _reactions(turns, asker)
    places = [
        place
        for place in range(question + 1, len(turns))
        if _may_answer(turns[place], asker) and not _clarifies(turns[place], reactions[place])
    ]
    helpers = Counter(turns[place].sender for place in places)
    last_helper = next((turns[place].sender for place in reversed(places) if place < end), None)
    senders = {turn.message.id: turn.sender for turn in turns}
    topic = set().union(*(turn.content for turn in turns[: question + 1]))
    seen, read = set(topic), question + 1
    spoken: Counter[str] = Counter()
    told: Counter[str] = Counter()
    tellings = asked_again = 0
    thanked_before = False
    for rank, place in enumerate(places):
        for earlier in turns[read:place]:
            seen |= earlier.content
            if earlier.sender == asker:
                asked_again += earlier.marked
                thanked_before |= Cue.THANKS in earlier.cues
        read = place
        turn, previous = turns[place], turns[place - 1]
        later = turns[place + 1 : place + 1 + _NEARBY]
        addressed = turn.addressed | (
            {senders[turn.message.reply_to]} if turn.message.reply_to in senders else set()
        )
        new = turn.content - seen
        tells = _tells(turn)
        features = own_features(turn) | _wording(turn)
        features.update(
            reply=1,
            found_later=confirmation is not None and Cue.FOUND in turns[confirmation].cues,
            unlikely=not may_help(turn, asker),
            rivals=log1p(len(places) - 1),
            first_reply=not rank,
            replies_before=log1p(rank),
            nearness=1 / (place - question),
            told_before=log1p(tellings),
            first_to_tell=tells and not tellings,
            own_before=log1p(spoken[turn.sender]),
            told_own=log1p(told[turn.sender]),
            first_own_telling=tells and not told[turn.sender],
            share_of_help=helpers[turn.sender] / len(places),
            to_asker=asker in addressed,
            to_other=bool(addressed) and asker not in addressed,
            on_topic=log1p(len(turn.content & topic)),
            new_words=log1p(min(len(new), 20)) - 1,
            vague_question=len(topic) < 3,
            question_is_call=Cue.CALL in asked.cues,
            first_verdict=Cue.VERDICT in turn.cues and not spoken[turn.sender] and asked.marked,
            after_asker=previous.sender == asker,
            after_new_question=previous.sender == asker and previous.marked and place - 1 > question,
            after_failure=previous.sender == asker and previous.fails,
            after_command=previous.message.text.startswith("!"),
            after_own_telling=previous.sender == turn.sender and _tells(previous),
            after_lead_in=previous.sender == turn.sender and previous.message.text.rstrip().endswith(":"),
            asked_again=log1p(asked_again),
            thanked_before=thanked_before,
            then_more=bool(later) and later[0].sender == turn.sender,
            taken_up=log1p(sum(len(new & each.content) for each in later if each.sender == asker)),
            taken_up_by_others=any(
                new & each.content for each in later if each.sender not in (asker, turn.sender)
            ),
            thanked=turn.sender in thanked,
            other_thanked=bool(thanked) and turn.sender not in thanked,
            last_helper=confirmation is not None and turn.sender == last_helper,
            too_late=place > end,
            to_confirmation=log1p(end - place - 1) if confirmation is not None and place < end else 0,
        )
        if reaction := reactions[place]:
            features |= _reception(turn, reaction) | {"then_asker": later[0] is reaction}
        yield place, features
        spoken[turn.sender] += 1
        told[turn.sender] += tells
        tellings += tells


def _may_answer(turn: Turn, asker: str) -> bool:
    """Wider than `may_help`: "it does" and "is the daemon running?" are answers at times."""
    if turn.sender == asker or turn.only_quotes or turn.message.text.startswith("!") or promises(turn):
        return False
    return (
        may_help(turn, asker) or _tells(turn) or turn.cues.isdisjoint((Cue.GREETING, Cue.SHRUGS, Cue.INVITES))
    )


def _clarifies(turn: Turn, reaction: Turn | None) -> bool:
    """A bare question that advises nothing, and to which the asker gave a plain reply."""
    advises = turn.has_code or turn.has_link or not turn.cues.isdisjoint((Cue.ADVISES, Cue.SUGGESTS))
    return turn.only_asks and not advises and reaction is not None and GOOD_NEWS.isdisjoint(reaction.cues)


def _tells(turn: Turn) -> bool:
    """Whether it states something of substance."""
    return not turn.only_asks and (len(turn.content) > 2 or turn.has_code or turn.has_link)


def _technical(turn: Turn) -> float:
    return min(3, len(_TECHNICAL.findall(turn.message.text, 0, _MOST_READ))) / 2


def _wording(turn: Turn) -> Features:
    text = turn.message.text
    features = word_features(turn)
    features.update(
        technical=_technical(turn),
        smiley=_SMILEY.search(text, 0, _MOST_READ) is not None,
        channel=_CHANNEL.search(text, 0, _MOST_READ) is not None,
        size=log1p(min(len(text), _MOST_READ)) - 4,
        bare=(turn.has_code or turn.has_link) and len(turn.words) < 3,
        starts_asking=bool(turn.parts) and turn.parts[0].asks,
        ends_asking=text.rstrip().endswith("?"),
        asks_and_advises=turn.marked and Cue.ADVISES in turn.cues,
        share_informing=turn.moves.count(Move.K1) / max(len(turn.moves), 1),
    )
    return features


def _reception(turn: Turn, reaction: Turn) -> Features:
    """What the asker says next."""
    return {
        "then_failure": reaction.fails,
        "then_thanks": Cue.THANKS in reaction.cues,
        "then_works": Cue.WORKS in reaction.cues,
        "then_accepts": Cue.ACCEPTS in reaction.cues or Cue.WILL_TRY in reaction.cues,
        "then_question": reaction.marked,
        "then_but": Cue.BUT in reaction.cues,
        "then_verdict": Cue.VERDICT in reaction.cues,
        "then_reply": turn.marked and GOOD_NEWS.isdisjoint(reaction.cues),
        "then_to_other": bool(reaction.addressed) and turn.sender not in reaction.addressed,
    }


def _reactions(turns: Sequence[Turn], asker: str) -> list[Turn | None]:
    """For each message, the asker's next one."""
    following: list[Turn | None] = []
    latest = None
    for turn in reversed(turns):
        following.append(latest)
        if turn.sender == asker:
            latest = turn
    return following[::-1]
