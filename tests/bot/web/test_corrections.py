"""The rules of corrections, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Barrier

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from bot.threads.corrections import Conflict, Forbidden, Rejected, Unknown
from storage import corrections, erasure, roles, tables, threads
from storage.visibility import OPERATOR
from tests.bot.web.site import ADA, BEN, CY, MOD, SECOND_MOD, Chat, Room, Site


def record(room, viewer=OPERATOR):
    return room.site.read(corrections.entries, room.id, viewer, 100)


def assert_consistent(room):
    stored, owners = room.stored(), {}
    for each in stored:
        for sentence in each.threaded.sentences:
            assert owners.setdefault(sentence.sequence, each.threaded.thread) == each.threaded.thread
    for number, ids in room.grouping().items():
        row = room.site.read(threads.get, room.id, number)
        assert (row.number, row.size, row.state) == (number, len(ids), room.view(number).summary.state)


def test_later_replies_follow_a_moved_message_and_go_back_with_it(room, chat):
    before = room.grouping()
    moved = room.correct("move", 1, [chat.aside], 2)
    later = room.say(ADA, "It is, I checked.", chat.aside)
    unrelated = room.say(BEN, "Try the older installer.", chat.other)
    assert room.grouping()[2] == [chat.other, chat.aside, chat.reply, later, unrelated]
    room.correct("undo", moved.id)
    assert room.grouping() == {1: [*before[1], later], 2: [*before[2], unrelated]}
    assert_consistent(room)


def test_the_model_links_to_a_moved_message_in_its_new_thread(room, chat):
    room.correct("merge", 2, 1)
    room.correct("split", 1, [chat.aside, chat.retort])
    for who, words in (
        (BEN, "Cy: which installer?"),
        (CY, "Ben: on every branch?"),
        (BEN, "Ada: you're welcome"),
    ):
        room.say(who, words, leave_to_model=True)
    thread_of = {each.message.id: each.threaded.thread for each in room.stored()}
    assert 2 not in thread_of.values()
    assert all(
        thread_of.get(each.threaded.parent, each.threaded.thread) == each.threaded.thread
        for each in room.stored()[7:]
    )


def test_a_split_takes_a_new_number_which_is_never_used_again(room, chat):
    split = room.correct("split", 1, [chat.aside, chat.retort])
    assert room.grouping()[split.target] == [chat.aside, chat.retort]
    room.correct("undo", split.id)
    assert room.view(split.target).number == 1
    new = room.say(ADA, "Something new")
    assert room.grouping()[split.target + 1] == [new]


def test_a_merged_number_leads_on_and_keeps_what_people_decided(room, chat):
    room.correct("rename", 1, "Docker networking")
    room.correct("answer", 1, chat.retort)
    merge = room.correct("merge", 1, 2)
    view = room.view(1)
    assert (view.number, view.summary.title, view.summary.answer.message.id) == (
        2,
        "Docker networking",
        chat.retort,
    )
    room.correct("undo", merge.id)
    assert room.view(1).summary.title == "Docker networking" != room.view(2).summary.title
    assert_consistent(room)


def test_moving_the_last_message_takes_erased_ones_along(room, chat):
    room.redact(chat.other)
    room.correct("move", 2, [chat.reply], 1)
    late = room.say(BEN, "What was that about?", chat.other)
    assert list(room.grouping()) == [1] and room.view(2).messages[-1].message.id == late


def test_the_model_never_overwrites_a_title_state_or_answer(room, chat):
    room.correct("rename", 1, "  Reaching\nthe host ")
    room.correct("reopen", 1)
    room.correct("answer", 2, chat.reply)
    room.say(ADA, "Thanks again, that fixed it!", chat.answer)
    room.say(CY, "No, it still fails.", chat.reply)
    first, second = room.view(1).summary, room.view(2).summary
    assert (first.title, first.state, first.answer) == ("Reaching the host", "unanswered", None)
    assert (second.state, second.answer.message.id) == ("resolved", chat.reply)


def test_a_chosen_answer_that_is_moved_away_is_no_longer_chosen(room, chat):
    room.correct("answer", 2, chat.reply)
    moved = room.correct("move", 2, [chat.reply], 1)
    assert room.view(2).summary.answer is None
    room.correct("undo", moved.id)
    assert room.view(2).summary.answer.message.id == chat.reply


def test_members_correct_only_their_own(room, chat):
    for who, *forbidden in (
        (BEN, "move", 1, [chat.aside], 2),
        (CY, "split", 1, [chat.aside, chat.retort]),
        (BEN, "resolve", 2),
        (BEN, "answer", 2, chat.reply),
        (CY, "merge", 2, 1),
        (CY, "rename", 2, "Mine"),
        (CY, "confirm", 2),
    ):
        with pytest.raises(Forbidden):
            room.correct(*forbidden, by=who)
    assert record(room) == []
    own = room.correct("move", 1, [chat.aside], 2, by=CY)
    with pytest.raises(Forbidden):
        room.correct("undo", own.id, by=BEN)
    room.correct("undo", own.id, by=CY)
    room.correct("resolve", 2, by=CY)
    assert room.view(2).summary.state == "resolved"


def test_a_moderator_outranks_a_member(room, chat):
    room.correct("move", 1, [chat.aside], 2)
    room.correct("answer", 2, chat.reply)
    for attempt in (("move", 2, [chat.aside], 1), ("reopen", 2), ("move", 2, [chat.reply], 1)):
        with pytest.raises(Forbidden, match="moderator has decided"):
            room.correct(*attempt, by=CY)


def test_a_member_cannot_join_again_what_a_moderator_split(room, chat):
    split = room.correct("split", 2, [chat.reply])
    with pytest.raises(Forbidden, match="moderator has decided"):
        room.correct("move", 2, [chat.other], split.target, by=CY)


def test_what_makes_no_sense_changes_nothing(room, chat):
    before = room.grouping()
    for kind, *attempt in (
        (Rejected, "move", 1, [chat.aside], 1),
        (Rejected, "move", 1, [], 2),
        (Unknown, "move", 1, [chat.aside], 99),
        (Unknown, "move", 1, [chat.aside], 10**30),
        (Unknown, "move", 1, [chat.aside, "$nothing"], 2),
        (Conflict, "split", 1, [chat.reply]),
        (Rejected, "split", 2, [chat.other, chat.reply]),
        (Rejected, "merge", 1, 1),
        (Rejected, "rename", 1, " "),
        (Rejected, "rename", 1, "x" * 121),
        (Rejected, "answer", 1, chat.question),
        (Unknown, "undo", 10**12),
    ):
        with pytest.raises(Rejected) as refusal:
            room.correct(*attempt)
        assert refusal.type is kind, attempt
    assert (room.grouping(), record(room)) == (before, [])


def test_a_correction_that_a_later_one_built_on_waits_for_that_to_be_undone(room, chat):
    before = room.grouping()
    split = room.correct("split", 1, [chat.aside])
    rename = room.correct("rename", 2, "Installer")
    merge = room.correct("merge", split.target, 2)
    with pytest.raises(Conflict, match=f"Correction {merge.id} "):
        room.correct("undo", split.id)
    for each in (rename, merge, split):
        room.correct("undo", each.id, by=SECOND_MOD)
    with pytest.raises(Conflict, match="already"):
        room.correct("undo", split.id)
    assert room.grouping() == before
    assert {(e.correction.user_id, e.correction.undone_by) for e in record(room)} == {(MOD, SECOND_MOD)}


def test_a_page_that_is_out_of_date_overwrites_nothing(room, chat):
    room.correct("rename", 1, "First", seen=0)
    with pytest.raises(Conflict):
        room.correct("rename", 1, "Second", by=SECOND_MOD, seen=0)
    last = room.correct("split", 1, [chat.aside], by=SECOND_MOD, seen=0)
    room.correct("merge", 2, 1, seen=last.id)
    with pytest.raises(Conflict):
        room.correct("resolve", 2, by=SECOND_MOD, seen=last.id)
    assert room.view(1).summary.title == "First"


def test_two_moderators_on_two_servers_lose_nothing(site, room):
    start = room.say(ADA, "Which of these belong here?")
    ids = [room.say(BEN, f"Remark number {count}.", start) for count in range(12)]
    together = Barrier(2)

    def work(client, own, title):
        statuses = []
        for message in (*own, ids[-1]):
            together.wait(60)
            statuses.append(client.post(f"{room.api}/threads/1/split", messages=[message], seen=0).status)
        together.wait(60)
        return [*statuses, client.post(f"{room.api}/threads/1/rename", title=title, seen=0).status]

    with closing(Site(site.config.storage.url)) as second, ThreadPoolExecutor(2) as pool:
        clients = site.client(MOD), second.client(SECOND_MOD)
        first, other = pool.map(work, clients, (ids[:5], ids[5:10]), ("Mara's", "Milo's"))
    assert first[:5] == other[:5] == [200] * 5
    assert {first[5], other[5]} == {first[6], other[6]} == {200, 409}
    assert sorted(room.grouping().values()) == sorted(
        [[start, ids[10]], *([id] for id in [*ids[:10], ids[-1]])]
    )
    assert room.view(1).summary.title == ("Mara's" if first[6] == 200 else "Milo's")
    assert len(record(room)) == 12
    assert_consistent(room)


def test_erasing_a_message_erases_the_titles_that_could_quote_it(room, chat):
    room.correct("rename", 1, "Nightly build")
    second = room.correct("rename", 1, "Documentation is green")
    room.correct("move", 1, [chat.aside], 2)
    room.redact(chat.aside)
    room.correct("undo", second.id)
    assert [entry.words for entry in record(room)] == [None] * 3
    assert room.view(1).summary.title not in ("Nightly build", "Documentation is green")


def test_a_title_outlives_the_erasure_of_a_later_message_but_not_of_an_earlier_one(room, chat):
    room.correct("rename", 1, "Nightly build")
    later = room.say(BEN, "Buy cheap watches", chat.question)
    second = room.correct("rename", 1, "Nightly build and watches")
    room.redact(later)
    assert "watches" not in room.view(1).summary.title
    room.correct("undo", second.id)
    room.redact(room.say(BEN, "Buy more watches", chat.question))
    assert [entry.words for entry in record(room)] == [None, "Nightly build"]
    assert room.view(1).summary.title == "Nightly build"
    # The bot can store a message after a moderator has read it on Matrix.
    room.redact(room.say(BEN, "Nightly build", chat.question, at=second.time - 60))
    assert room.view(1).summary.title != "Nightly build"


def test_an_erasure_reaches_a_title_that_went_along_with_a_merge(room, chat):
    room.correct("rename", 1, "Documentation is green")
    room.correct("split", 1, [chat.aside])
    room.correct("merge", 1, 2)
    room.redact(chat.aside)
    assert room.view(2).summary.title != "Documentation is green"
    with room.site.services.database.read() as connection:
        ours = select(tables.corrected_settings.c.new).join(tables.corrections).filter_by(room_id=room.id)
        assert set(connection.scalars(ours)) == {None}


def test_a_partly_hidden_thread_cannot_be_renamed(site):
    room, newcomer = Room(site, history="joined"), "@latecomer:test"
    question = room.say(ADA, "Which port is it?")
    room.join(newcomer)
    room.set_moderators(newcomer)
    room.say(BEN, "It is 8080.", question)
    with pytest.raises(Forbidden, match="hidden from you"):
        room.correct("rename", 1, "Ports", by=newcomer)


def test_a_merge_or_a_confirmation_from_an_old_page_is_refused(room, chat):
    moved = room.correct("move", 2, [chat.reply], 1, by=SECOND_MOD)
    renamed = room.correct("rename", 1, "Theirs", by=SECOND_MOD)
    for seen, *attempt in ((0, "merge", 1, 2), (moved.id, "merge", 1, 2), (0, "confirm", 1)):
        with pytest.raises(Conflict):
            room.correct(*attempt, seen=seen)
    room.correct("merge", 1, 2, seen=renamed.id)
    assert room.view(2).summary.title == "Theirs"


@pytest.mark.parametrize("author", [MOD, CY])
@pytest.mark.parametrize("later", [("rename", 3, "Theirs"), ("resolve", 3), ("confirm", 3)])
def test_a_split_cannot_be_undone_under_another_persons_work(room, chat, author, later):
    split = room.correct("split", 1, [chat.aside], by=author)
    built_on_it = room.correct(*later, by=SECOND_MOD)
    with pytest.raises(Conflict, match=f"Correction {built_on_it.id} "):
        room.correct("undo", split.id, by=author)


def test_undoing_a_split_also_undoes_its_authors_decisions_about_the_new_thread(room, chat):
    split = room.correct("split", 1, [chat.aside])
    room.correct("rename", split.target, "Mine")
    room.correct("undo", split.id)
    assert all(entry.correction.undone_at for entry in record(room))


def test_a_move_cannot_be_undone_if_that_takes_a_chosen_answer_away(room, chat):
    moved = room.correct("move", 1, [chat.aside], 2, by=CY)
    room.correct("answer", 2, room.say(BEN, "Run it as an administrator.", chat.aside))
    with pytest.raises(Conflict):
        room.correct("undo", moved.id, by=CY)


def test_moving_every_message_takes_the_title_and_the_answer_along(room, chat):
    room.correct("rename", 2, "Installer")
    room.correct("answer", 2, chat.reply)
    with pytest.raises(Forbidden):
        room.correct("move", 2, [chat.other, chat.reply], 1, by=CY)
    moved = room.correct("move", 2, [chat.other, chat.reply], 1)
    summary = room.view(1).summary
    assert (summary.title, summary.state, summary.answer.message.id) == ("Installer", "resolved", chat.reply)
    room.correct("undo", moved.id)
    assert room.view(2).summary.title == "Installer" != room.view(1).summary.title


def test_a_member_resolves_no_other_thread_by_moving_their_own_into_it(room, chat):
    room.correct("resolve", 2, by=CY)
    room.correct("move", 2, [chat.other, chat.reply], 1, by=CY)
    assert room.site.read(threads.get, room.id, 1).given_state is None


def test_a_reopened_thread_stops_waiting_when_its_question_is_erased(site, room, chat):
    def given_state():
        return site.read(threads.get, room.id, 1).given_state

    room.correct("resolve", 1)
    room.correct("reopen", 1)
    room.redact(chat.thanks)
    assert given_state() == "unanswered"
    room.redact(room.view(1).summary.question.message.id)
    assert given_state() is None


def test_opting_out_masks_the_record_and_erasing_the_room_deletes_it(site, room):
    leaver = f"@leaver{room.id}:test"
    room.join(leaver)
    room.say(leaver, "Can anyone help me?")
    room.correct("resolve", 1, by=leaver)
    site.write(erasure.erase_person, leaver)
    assert record(room)[0].correction.user_id.startswith("erased-")
    site.write(erasure.erase_room, room.id)
    assert record(room) == []


def test_a_helper_leaves_a_grouping_that_a_moderator_confirmed(site, room, chat):
    site.write(roles.set_helper, room.id, CY, is_helper=True)
    room.correct("confirm", 1)
    later = room.say(BEN, "Lunch, anyone?", chat.retort)
    with pytest.raises(Forbidden, match="moderator has decided"):
        room.correct("split", 1, [chat.retort, later], by=CY)
    assert room.correct("split", 1, [later], by=CY).target == 3


def test_a_thread_becomes_a_discussion_in_the_console_and_the_api(room, chat, moderator):
    room.correct("answer", 1, chat.answer)
    assert "threads/1/discussion" in moderator.get(f"{room.path}/threads/1").text
    assert moderator.post(f"{room.path}/threads/1/discussion").status == 303
    assert "threads/1/discussion" not in moderator.get(f"{room.path}/threads/1").text
    assert "as a discussion" in moderator.get(f"{room.path}/corrections").text
    assert moderator.post(f"{room.api}/threads/2/discussion").json["action"] == "discussion"
    for number in (1, 2):
        summary = room.view(number).summary
        assert summary.state == "discussion" and summary.points and not summary.question
    assert_consistent(room)


STEPS = st.tuples(
    st.sampled_from(
        ["move", "split", "merge", "rename", "resolve", "reopen", "discussion", "answer", "undo"]
    ),
    st.integers(0, 6),
    st.integers(0, 6),
)


@settings(max_examples=8)
@given(steps=st.lists(STEPS, min_size=6, max_size=12))
def test_any_corrections_keep_threads_whole_and_can_all_be_undone(site, steps):
    room = Room(site)
    chat = Chat.said_in(room)
    before, made = room.grouping(), []
    for action, one, two in steps:
        thread_of = {id: number for number, ids in room.grouping().items() for id in ids}
        message, thread, target = chat[one], thread_of[chat[one]], thread_of[chat[two]]
        arguments = {
            "move": (thread, [message], target),
            "split": (thread, [message]),
            "merge": (thread, target),
            "rename": (thread, f"Title {two}"),
            "answer": (thread, message),
            "undo": (made[one % len(made)] if made else 0,),
        }.get(action, (thread,))
        with suppress(Rejected):
            made.append(room.correct(action, *arguments).id)
    assert_consistent(room)
    for entry in record(room):
        if entry.correction.undone_at is None:
            room.correct("undo", entry.correction.id)
    assert room.grouping() == before
    for number in before:
        row = site.read(threads.get, room.id, number)
        assert (row.given_title, row.given_state, row.given_answer) == (None, None, None)
    assert_consistent(room)
