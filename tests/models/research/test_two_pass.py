from dataclasses import replace

from hypothesis import given, settings

from models.message import Origin
from models.research.two_pass import thread_log
from tests.models.negotiation.chats import assert_well_formed, chat, chats

BRAIDED = chat(
    "ana: how do I mount an ntfs partition?",
    "ben: ana: use mount -t ntfs-3g on the partition",
    "cem: does anyone know why firefox has no sound?",
    "dev: cem: check that firefox is not muted in pavucontrol",
    "ana: ben: can I put the ntfs partition in fstab?",
    "ben: ana: yes, fstab works for ntfs",
    "cem: dev: thanks",
)


def test_sequences_are_grouped_into_threads(model):
    log = list(thread_log(model, BRAIDED))
    assert [placed.thread for placed in log] == [1, 1, 2, 2, 1, 1, 2]
    assert [placed.parent for placed in log] == [None, "0", None, "2", "1", "4", "3"]
    assert len({s.sequence for placed in log if placed.thread == 1 for s in placed.sentences}) == 2


def test_given_threads_stay_as_they_are(model):
    labels = "xyxyzzx"
    log = list(
        thread_log(model, [replace(m, thread=label) for m, label in zip(BRAIDED, labels, strict=True)])
    )
    assert [placed.thread for placed in log] == [1, 2, 1, 2, 3, 3, 1]
    assert_well_formed(log)


def test_replies_and_native_threads_reach_old_messages(model):
    reply, native, lost = (replace(m, id=f"late{m.id}", time=1e7 * int(m.id)) for m in BRAIDED[1:4])
    late = [replace(reply, reply_to="2"), replace(native, root="0"), replace(lost, reply_to="unknown")]
    log = list(thread_log(model, [*BRAIDED, *late]))
    assert [placed.origin for placed in log[-3:]] == [Origin.REPLY, Origin.NATIVE, Origin.MODEL]
    assert (log[-3].thread, log[-2].thread) == (log[2].thread, log[0].thread)
    assert (log[-3].parent, log[-1].parent) == ("2", None)


def test_an_empty_log_has_no_threads(model):
    assert list(thread_log(model, [])) == []


@settings(max_examples=60)
@given(chats())
def test_any_chat_is_well_formed(model, messages):
    log = list(thread_log(model, messages))
    assert [placed.message for placed in log] == messages
    assert_well_formed(log)
    started = [placed.thread for placed in log if placed.parent is None]
    assert started == list(range(1, len({placed.thread for placed in log}) + 1))
    assert all(0 <= placed.confidence <= 1 for placed in log)
