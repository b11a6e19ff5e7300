"""The shapes of the API's JSON."""

from datetime import tzinfo

from bot.core.json_fields import Json
from bot.search.faq import FaqEntry
from bot.search.findings import Finding
from bot.threads.parts import Role
from bot.threads.statistics import StatisticsPeriod
from bot.threads.views import ThreadView, permalink
from models.measures.satisfaction import Estimate
from models.summary import Quote
from models.text import iso
from storage import rooms
from storage.corrections import CorrectionAction, CorrectionEntry
from storage.database import Connection
from storage.messages import StoredMessage
from storage.review import ReviewReason
from storage.rooms import Room
from storage.satisfaction import Rating
from storage.threads import Sight, Written


def room(connection: Connection, room: Room) -> Json:
    latest = rooms.latest_matrix_room(connection, room.id)
    return {
        "id": room.id,
        "name": room.label,
        "alias": room.alias or None,
        "matrix_id": latest.matrix_id if latest else None,
        "mode": room.mode,
    }


def thread(view: ThreadView) -> Json:
    summary, outside, earlier = view.summary, view.summary.outside, view.earlier_answer
    return {
        "thread": view.number,
        "title": summary.title,
        "state": summary.state.value,
        "tracked": summary.tracked.text if summary.tracked else None,
        "size": len(view.messages),
        "first_time": iso(view.messages[0].message.time),
        "last_time": iso(view.messages[-1].message.time),
        "people": summary.people,
        **{part: quote(getattr(summary, part)) for part in ("question", "answer", "outcome")},
        **{part: [quote(each) for each in getattr(summary, part)] for part in ("points", "links", "code")},
        "answers": [each.message.id for each in summary.answers],
        "earlier_answer": earlier and {"thread": earlier.thread, **(quote(outside) or {})},
        "written_answer": {"sender": outside.message.sender, "text": outside.message.text}
        if outside and not earlier
        else None,
        "checked": summary.checked,
        "disputed": summary.disputed,
        "state_given": summary.is_state_given or summary.checked,
        "title_given": view.given.title is not None,
        "faq": view.given.faq,
        "answer_confidence": summary.answer_confidence and round(summary.answer_confidence, 3),
    }


def message(stored: StoredMessage, via: str) -> Json:
    threaded, message = stored.threaded, stored.message
    return {
        "id": message.id,
        "time": iso(message.time),
        "sender": message.sender,
        "name": message.speaker,
        "text": message.text,
        "kind": message.kind.value,
        "url": permalink(stored, via),
        "thread": threaded.thread,
        "parent": threaded.parent,
        "origin": threaded.origin.value,
        "confidence": round(threaded.confidence, 3),
        "sentences": [
            {"text": message.text[start:end], "move": move.value, "sequence": sequence}
            for start, end, move, sequence, _ in threaded.sentences
        ],
    }


def finding(finding: Finding) -> Json:
    quotes = {role: part.quote if (part := finding.part(role)) else None for role in Role}
    match = {
        "score": round(finding.match.score, 3),
        "weak": finding.match.weak,
        "message": finding.message.message.id,
        "question": quote(quotes[Role.QUESTION]),
        "answer": quote(quotes[Role.ANSWER]),
    }
    return thread(finding.view) | {"match": match}


def faq_entry(entry: FaqEntry) -> Json:
    return thread(entry.best) | {"times_asked": len(entry.threads), "asked_in": entry.threads}


def to_review(row: tuple[ThreadView, ReviewReason]) -> Json:
    view, (_, because, count, lowest, faults) = row
    return thread(view) | {
        "review": {"because": because.value, "count": count, "lowest": round(lowest, 3), "faults": faults}
    }


def correction(entry: CorrectionEntry) -> Json:
    made = entry.correction
    return {
        "id": made.id,
        "time": iso(made.time),
        "user": made.user_id,
        "by_moderator": made.by_moderator,
        "via": made.via,
        "action": made.action,
        "thread": made.thread,
        "target": None if made.target == made.thread else made.target,
        "moved": entry.moved,
        "title": entry.words if made.action == CorrectionAction.RENAME else None,
        "text": Written.of(entry.words).text or None if made.action == CorrectionAction.WRITE else None,
        "undone": None if made.undone_at is None else {"time": iso(made.undone_at), "user": made.undone_by},
    }


def rating(rating: Rating) -> Json:
    fields = rating._asdict() | {"time": iso(rating.time)}
    fields["summary"] = fields.pop("post_id")
    return fields


def statistics(period: StatisticsPeriod, sight: Sight, zone: tzinfo) -> Json:
    ratings, answers, agreement = period.ratings(zone), period.answers(sight), period.agreement()
    return {
        "days": period.days,
        "grouping": _estimate(ratings.grouping),
        "values": ratings.values,
        "useful": _estimate(ratings.useful),
        "suggestions": _estimate(ratings.suggestions),
        "over_time": [
            {"from": day.isoformat(), "grouping": _estimate(mean)} for day, mean in ratings.over_time
        ],
        "by_model": {model: _estimate(mean) for model, mean in ratings.by_model.items()},
        "faults": {fault.value: count for fault, count in ratings.faults.items()},
        "low_ratings": ratings.low,
        "bad_cases": {case.value: _estimate(part) for case, part in ratings.bad_cases.items()},
        "answered": _estimate(answers.answered),
        "resolved": _estimate(answers.resolved),
        "median_wait": answers.median_wait,
        "people": [
            {
                "sender": sender,
                "name": name or sender,
                **counts._asdict(),
                "authoritativeness": counts.authoritativeness,
            }
            for sender, name, counts in period.speakers()
        ],
        "reviews": agreement.reviews,
        "reviewed_threads": agreement.threads,
        "closest": agreement.closest,
        "deviations": [row._asdict() for row in agreement.table],
    }


def quote(quote: Quote | None) -> Json | None:
    return {"id": quote.message.id, "sender": quote.message.sender, "text": quote.text} if quote else None


def _estimate(estimate: Estimate | None) -> Json | None:
    return {name: round(figure, 4) for name, figure in estimate._asdict().items()} if estimate else None
