"""Arbitrary JSON that is shaped enough like events to get past the first check."""

from hypothesis import strategies as st

from tests.bot.ingest.feed import ADA, BEN, BOT

_WORDS = [
    *(
        "m.room.message",
        "m.room.member",
        "m.room.redaction",
        "m.reaction",
        "m.room.encrypted",
        "m.room.create",
    ),
    *("m.replace", "m.thread", "m.annotation", "m.text", "join", "leave", "joined", "12", "²", "5️⃣", "", "\0"),
    *(
        "!thread",
        "!thread ²",
        "!rate 5 \0",
        '!search " OR *',
        "!catchup 9w",
        "[irc] <nick> hi",
        "> <@a:x> b\n\nc",
    ),
    *("$a", "$b", "$c", ADA, BEN, "\ud800", "!" + "x" * 300),
]
_KEYS = [
    *("body", "msgtype", "formatted_body", "m.relates_to", "m.in_reply_to", "rel_type", "event_id", "key"),
    *(
        "m.new_content",
        "m.mentions",
        "user_ids",
        "redacts",
        "membership",
        "displayname",
        "users",
        "users_default",
    ),
    *("com.beeper.per_message_profile", "history_visibility", "replacement_room", "name", "room_version"),
    *("additional_creators", "session_id", "prev_content", "age", "is_falling_back", ADA),
]
_words = st.sampled_from(_WORDS) | st.text(max_size=20)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=4),
    max_leaves=8,
)
_ids = st.sampled_from(["$a", "$b", "$c", "$d", "$e", "$f"])
_relation = st.fixed_dictionaries(
    {},
    optional={
        "rel_type": st.sampled_from(["m.replace", "m.thread", "m.annotation"]),
        "event_id": _ids | anything,
        "m.in_reply_to": st.fixed_dictionaries({"event_id": _ids}) | anything,
    },
)
_message = st.fixed_dictionaries(
    {"body": _words},
    optional={"m.relates_to": _relation, "m.new_content": st.fixed_dictionaries({"body": _words})},
)
_content = st.builds(dict.__or__, st.dictionaries(st.sampled_from(_KEYS), anything, max_size=3), _message)
_TYPES = [*_WORDS[:6], "m.room.power_levels", "m.room.history_visibility", "m.room.tombstone", "m.room.name"]
_envelope = st.fixed_dictionaries(
    {
        "type": st.just("m.room.message") | st.sampled_from(_TYPES),
        "sender": st.sampled_from([ADA, BEN, BOT]),
        "event_id": _ids,
        "origin_server_ts": st.integers(),
        "content": _content,
    },
    optional={"redacts": _ids},
)
_damage = st.dictionaries(
    st.sampled_from(["type", "sender", "event_id", "origin_server_ts", "content", "state_key", "unsigned"]),
    st.just("") | anything,
    max_size=2,
)
events = _envelope | st.builds(dict.__or__, _envelope, _damage)
