"""The shipped model on invented chat."""

import multiprocessing
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import UnbraidError
from models.message import MessageKind
from models.model import SHIPPED
from models.sentence_encoder import SentenceEncoder
from models.summary import State, Summariser
from models.summary.calibration import Calibration
from models.summary.network import CALIBRATION_FILE, ENCODER_FILE, FILES
from models.summary.tokens import tokenise_thread

ASKS = "ada: My container gets connection refused on localhost:5432, what am I missing?"
ANSWERS = "bo: Inside the container localhost is the container. Use host.docker.internal."


def roles(summary):
    quotes = (summary.question, summary.answer, summary.outcome)
    return (summary.state, *(quote and int(quote.message.id) for quote in quotes))


def test_a_greeting_and_a_clarifying_question_are_passed_over(chat, summary_of):
    summary = summary_of(
        chat(
            "ada: hi all",
            "ada: can anyone help me?",
            ASKS,
            "cy: ada: which version of docker do you use?",
            "ada: 24.0",
            ANSWERS,
            "ada: that was it, thanks",
        )
    )
    assert roles(summary) == (State.RESOLVED, 2, 5, 6)
    assert "connection refused" in summary.title.lower()
    assert summary.people == ("ada", "cy", "bo")


def test_a_thread_is_read_rightly_as_it_grows(chat, summary_of):
    thread = chat(ASKS, "cy: I get that too", ANSWERS, "ada: perfect, that did the trick")
    assert [roles(summary_of(thread[:length])) for length in range(1, 5)] == [
        (State.UNANSWERED, 0, None, None),
        (State.UNANSWERED, 0, None, None),
        (State.ANSWERED, 0, 2, None),
        (State.RESOLVED, 0, 2, 3),
    ]
    assert summary_of(thread).confident


@pytest.mark.parametrize(
    "reply",
    [
        "Thank you bo, that worked",
        "works now 🎉",
        "It didn't work at first, but now it works. Thanks!",
        "thanks, no more errors",
        "спасибо, заработало",
        "super, danke dir",
    ],
)
def test_good_news_resolves(chat, summary_of, reply):
    assert roles(summary_of(chat(ASKS, ANSWERS, f"ada: {reply}"))) == (State.RESOLVED, 0, 1, 2)


@pytest.mark.parametrize(
    "reply",
    [
        "Thanks, but it still fails",
        "thx. Same error unfortunately",
        "Thanks! I still get connection refused",
        "thanks but it's still timing out",
        "thank you, but the problem persists",
        "no luck, thanks anyway",
        "спасибо, но не помогло",
    ],
)
def test_advice_that_failed_is_not_called_the_answer(chat, summary_of, reply):
    summary = summary_of(chat(ASKS, ANSWERS, f"ada: {reply}"))
    assert summary.state is not State.RESOLVED and not summary.confident
    assert summary.outcome.text == reply


@pytest.mark.parametrize(
    "reply",
    [
        "ada: thanks, I'll try that tonight",
        "ada: I hope that fixes it",
        "ada: thanks, but where do I put that?",
        "cy: thanks, that worked",
    ],
)
def test_a_promise_a_doubt_or_a_bystander_does_not_resolve(chat, summary_of, reply):
    assert roles(summary_of(chat(ASKS, ANSWERS, reply)))[:3] == (State.ANSWERED, 0, 1)


def test_the_answer_is_the_one_that_helped(chat, summary_of):
    thread = chat(
        ASKS,
        "bo: You need to publish the port: run the container with `-p 5432:5432`, see https://example.org/ports",
        "ada: thanks, but it still fails",
        "cy: use host.docker.internal",
        "ada: that fixed it",
    )
    assert roles(summary_of(thread)) == (State.RESOLVED, 0, 3, 4)


def test_a_success_that_is_taken_back_confirms_nothing(chat, summary_of):
    summary = summary_of(chat(ASKS, ANSWERS, "ada: works, thanks!", "ada: ah no, now it is refused again"))
    assert summary.state is not State.RESOLVED


def test_the_symptom_is_quoted_from_the_middle_of_a_long_question(chat, summary_of):
    story = (
        "We are a small team, and have used the tool since 2019. Our servers run Debian 12 and version 4.2. "
    )
    symptom = "Since Monday every upload over 2 MB fails with a 413 error."
    summary = summary_of(chat(f"ada: Hello all! {story * 2}{symptom} {story}What should I check?"))
    assert symptom in summary.question.text and "version" not in summary.title


def test_a_problem_that_went_into_an_issue_is_tracked(chat, summary_of):
    issue = "https://github.com/example/tool/issues/412"
    thread = chat(
        "ada: The exporter crashes on empty files.", f"bo: That is a bug. I have filed {issue} for it."
    )
    summary = summary_of(thread)
    assert (summary.state, summary.tracked.text) == (State.ANSWERED, issue)
    assert summary_of(thread[:1]).state is State.UNANSWERED


def test_a_remark_on_another_subject_is_not_joined_to_the_answer(chat, summary_of):
    thread = chat("ada: How do I rotate the logs?", "bo: The codename is bluebird.", "bo: Use logrotate.")
    assert summary_of(thread).answer.text == "Use logrotate."


def test_the_askers_own_answer(chat, summary_of):
    thread = chat(ASKS, "ada: never mind, figured it out: postgres was not listening on the bridge")
    assert roles(summary_of(thread)) == (State.RESOLVED, 0, 1, None)


def test_an_answer_in_two_quick_messages_is_one(chat, summary_of):
    thread = chat(
        ASKS, "bo: localhost is the container itself, so use this:", "bo: `host.docker.internal:5432`"
    )
    assert summary_of(thread).answer.text.endswith("so use this: `host.docker.internal:5432`")


@pytest.mark.parametrize(
    "rest",
    [
        ["ada: does nobody have a clue?"],
        ["bo: hi ada"],
        ["bo: haha, good luck with that"],
        ["bo: I have the same problem here"],
        ["bo: sorry, I'm no expert on that", "ada: ok, thanks"],
        ["bo: which OS are you on?", "ada: Debian, thanks"],
        ["bo: I will check it today", "ada: thanks!"],
        ["bo: ada: can you paste your compose file?"],
        ["bo: image.png"],
    ],
)
def test_unanswered(chat, summary_of, rest):
    assert roles(summary_of(chat(ASKS, *rest)))[:3] == (State.UNANSWERED, 0, None)


@pytest.mark.parametrize(
    "text",
    [
        "my build fails with a linker error about libssl",
        "请问怎么在容器里连接数据库？",
        "コンテナからデータベースに接続するにはどうすればいいですか？",
        "Подскажите, как подключиться к базе из контейнера?",
        "Wie erreiche ich die Datenbank aus dem Container?",
    ],
)
def test_questions_in_other_forms(chat, summary_of, text):
    summary = summary_of(chat(f"ada: {text}"))
    assert summary.state is State.UNANSWERED
    assert summary.title and summary.title.lower() in text.lower()


@pytest.mark.parametrize(
    ("problem", "rest"),
    [
        ("定时任务没有按时执行", ["，是哪里的问题？", "时区设置错了，改成本地时区。", "果然是这样，谢谢"]),
        (
            "証明書の更新が失敗します",
            ["。なぜでしょうか？", "ポート 80 を開けてください。", "更新できました、ありがとう"],
        ),
        ("Письма попадают в спам", [", почему так?", "Настрой запись SPF.", "спасибо, теперь доходят"]),
    ],
)
def test_an_exchange_in_another_script_is_resolved_and_titled_by_its_problem(chat, summary_of, problem, rest):
    summary = summary_of(chat(f"ada: {problem}{rest[0]}", f"bo: {rest[1]}", f"ada: {rest[2]}"))
    assert summary.state is State.RESOLVED and problem in summary.title


def test_an_announcement_gives_its_statement(chat, summary_of):
    news = "Version 3 of the scheduler is released, with a new plugin interface."
    summary = summary_of(chat(f"ada: {news}", "bo: nice, congratulations"))
    assert (summary.state, summary.announcement) == (State.DISCUSSION, True)
    assert [point.text for point in summary.points] == [news]


def test_a_discussion_gives_its_points_and_its_end(chat, summary_of):
    summary = summary_of(
        chat(
            "ada: I propose that we drop support for Python 3.9, since it doubles our CI time.",
            "bo: hmm",
            "cy: I disagree. A third of our users are on distributions that still ship it.",
            "bo: lol",
            "ada: Fair enough. Let's keep it until the spring release then, and drop it after that.",
        )
    )
    assert (summary.state, summary.announcement) == (State.DISCUSSION, False)
    assert [each.message.id for each in (*summary.points, summary.outcome) if each] == ["0", "2", "4"]


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("Hi all! How do I rotate the **nginx** logs? Thanks in advance", "rotate the nginx logs"),
        ("hey guys, is there a way to cache `pip` wheels in CI?", "cache `pip` wheels in ci"),
        ("hi", "hi"),
        ("https://example.org/a", "https://example.org/a"),
    ],
)
def test_a_title_ends_with_its_subject(chat, summary_of, text, subject):
    title = summary_of(chat(f"ada: {text}")).title.lower()
    assert title.endswith(subject) and len(title) <= len(subject) + len("is there a way to ")


@pytest.mark.parametrize("kind", [MessageKind.NOTICE, MessageKind.ATTACHMENT, MessageKind.COMMAND])
def test_only_peoples_own_words_ask_answer_or_name_a_thread(chat, summary_of, kind):
    question, answer = chat(ASKS, ANSWERS)
    silent = [replace(each, message=replace(each.message, kind=kind)) for each in (question, answer)]
    assert roles(summary_of([question, silent[1]])) == (State.UNANSWERED, 0, None, None)
    assert roles(summary_of([question, silent[1]], answer="1")) == (State.RESOLVED, 0, 1, None)
    summary = summary_of(silent)
    assert (summary.state, summary.title, summary.points) == (State.DISCUSSION, "", ())


def test_the_work_is_bounded_and_reaches_a_long_threads_end(chat, summary_of):
    filler = [f"p{n % 7}: the weather in town {n} is mild today" for n in range(497)]
    assert roles(summary_of(chat(ASKS, *filler, ANSWERS, "ada: bo: that worked"))) == (
        State.RESOLVED,
        0,
        498,
        499,
    )
    huge = [each.message for each in chat(*["ada: " + "word a.b.c " * 10_000] * 100)]
    read = tokenise_thread(huge, SentenceEncoder(SHIPPED / ENCODER_FILE).tokenizer)
    assert sum(len(each.tokens) for each in read) <= 2 * 211 + 6 * 99 + 32 * 59


PIECES = st.sampled_from(
    [
        *("hi", "ada", "bo:", "@bo", "thanks", "still fails", "how do I", "use", "docker", "w" * 300),
        *'?.()"`\n\0\ud800\u200b',
        *("```", "> ", "https://x.org/a", "[a](http://b)", "**", "||", "é İ ß", "好？", "👍", "  "),
    ]
)
LINES = st.tuples(st.sampled_from(["ada", "bo"]), st.lists(PIECES, max_size=9), st.sampled_from(["", " "]))


@settings(deadline=None)
@given(st.lists(LINES, max_size=6))
def test_any_thread_gets_a_consistent_summary(chat, summary_of, lines):
    thread = chat(*(f"{who}: {gap.join(pieces)}" for who, pieces, gap in lines))
    summary = summary_of(thread)
    assert bool(summary.title) == any(each.message.text.strip() for each in thread)
    assert len(summary.title) <= 80 and "\n" not in summary.title
    assert (summary.question is None) == (summary.state is State.DISCUSSION)
    answered = summary.state in (State.ANSWERED, State.RESOLVED)
    assert bool(summary.answers) == answered == (summary.answer_confidence is not None)
    assert all(answer.message.time > summary.question.message.time for answer in summary.answers)
    assert all(link.text in link.message.text for link in summary.links)


def analyse_with_shipped(thread):
    return Summariser.load().analyse(thread)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forked_processes_get_the_same_analysis(chat):
    threads = [chat(ASKS, ANSWERS, f"ada: thanks {n} times") for n in range(8)]
    expected = [analyse_with_shipped(thread) for thread in threads]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(Summariser(SHIPPED).analyse, threads)) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(analyse_with_shipped, threads) == expected


@pytest.fixture
def own_folder(tmp_path):
    for name in FILES:
        shutil.copyfile(SHIPPED / name, tmp_path / name)
    return tmp_path


def test_a_folders_own_weights_are_used(chat, own_folder):
    Calibration(answer_offset=-50).save(own_folder / CALIBRATION_FILE)
    own = Summariser.load(own_folder)
    assert own.analyse(chat(ASKS, ANSWERS)).answer_confidence == 0
    assert own.version != Summariser.load().version


@pytest.mark.parametrize("name", ["summary.safetensors", "summary-tagger.onnx"])
def test_a_folder_of_an_older_format_uses_the_shipped_weights(tmp_path, caplog, name):
    (tmp_path / name).write_bytes(
        (SHIPPED / "summary-tagger.onnx").read_bytes().replace(b"passage_", b"message_")
    )
    assert Summariser.load(tmp_path) is Summariser.load()
    assert "older format" in caplog.text


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_or_missing_file_is_named(chat, own_folder, name):
    (own_folder / name).write_text("damaged")
    with pytest.raises(UnbraidError, match=name):
        Summariser.load(own_folder).analyse(chat(ASKS))
    (own_folder / name).unlink()
    with pytest.raises(UnbraidError, match=f"lacks {name}"):
        Summariser.load(own_folder)


def test_thanks_that_name_someone_confirm_nobody_elses_answer(chat, summary_of):
    summary = summary_of(
        chat(ASKS, ANSWERS, "cy: or run it with --network host", "ada: @cy thanks, that worked!")
    )
    assert not summary.outcome or summary.answer.message.sender == "cy"
