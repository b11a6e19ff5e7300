"""All chat here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.summary import State, standing, summarise
from models.summary.quotes import LONGEST

ASKS = "ada: My container gets connection refused on localhost:5432, what am I missing?"
ANSWERS = "bo: Inside the container localhost is the container. Use host.docker.internal."


def roles(summary):
    quotes = (summary.question, summary.answer, summary.outcome)
    return (summary.state, *(quote and int(quote.message.id) for quote in quotes))


def test_a_greeting_and_a_clarifying_question_are_passed_over(chat):
    summary = summarise(
        chat(
            "ada: hi all",
            "ada: can anyone help me?",
            ASKS,
            "cy: ada: which version of docker do you use?",
            "ada: 24.0",
            "bo: ada: Inside the container localhost is the container. Use host.docker.internal.",
            "ada: that was it, thanks",
        )
    )
    assert roles(summary) == (State.RESOLVED, 2, 5, 6)
    assert summary.answer.text == "Inside the container localhost is the container. Use host.docker.internal."
    assert "connection refused" in summary.title.lower()
    assert summary.people == ("ada", "cy", "bo")


@pytest.mark.parametrize("thanks", ["bo: that was it, thanks!", "thanks, works now"])
def test_thanks_for_an_answer_that_is_gone_are_no_answer(chat, thanks):
    assert roles(summarise(chat(ASKS, f"ada: {thanks}"))) == (State.RESOLVED, 0, None, 1)


@pytest.mark.parametrize(
    "reply",
    [
        "thanks!",
        "great, thanks",
        "Thank you bo, that worked",
        "works now 🎉",
        "perfect, that did the trick",
        "It didn't work at first, but now it works. Thanks!",
        "thanks, no more errors",
        "спасибо, заработало",
        "danke!",
    ],
)
def test_good_news_resolves(chat, reply):
    assert roles(summarise(chat(ASKS, ANSWERS, f"ada: {reply}"))) == (State.RESOLVED, 0, 1, 2)


@pytest.mark.parametrize(
    "reply",
    [
        "Thanks, but it still fails",
        "thanks, but that didn't work",
        "thx. Same error unfortunately",
        "Thanks! I still get connection refused",
        "thanks but it's still timing out",
        "thanks, but that does not fix it",
        "Thanks, that hasn't solved it",
        "thank you, but the problem persists",
        "no luck, thanks anyway",
        "that worked on my laptop but it doesn’t work in CI",
        "спасибо, но не помогло",
    ],
)
def test_thanks_with_a_failure_does_not_resolve(chat, reply):
    assert roles(summarise(chat(ASKS, ANSWERS, f"ada: {reply}"))) == (State.ANSWERED, 0, 1, 2)


@pytest.mark.parametrize(
    "reply",
    [
        "ada: thanks, I'll try that tonight",
        "ada: I hope that fixes it",
        "ada: thanks, but where do I put that?",
        "ada: thanks, but I can't use that here",
        "cy: thanks, that worked",
    ],
)
def test_a_promise_a_doubt_or_a_bystander_does_not_resolve(chat, reply):
    assert roles(summarise(chat(ASKS, ANSWERS, reply)))[:3] == (State.ANSWERED, 0, 1)


def test_a_later_failure_takes_the_thanks_back(chat):
    thread = chat(ASKS, ANSWERS, "ada: thanks!", "ada: hm, it still fails")
    assert roles(summarise(thread)) == (State.ANSWERED, 0, 1, 3)


def test_the_answer_is_the_one_that_helped(chat):
    thread = chat(
        ASKS,
        "bo: You need to publish the port: run the container with `-p 5432:5432`, see https://example.org/ports",
        "ada: thanks, but it still fails",
        "cy: use host.docker.internal",
        "ada: that fixed it",
    )
    assert roles(summarise(thread)) == (State.RESOLVED, 0, 3, 4)


@pytest.mark.parametrize("between", [[], ["bo: you could try restarting the daemon"]])
def test_the_askers_own_answer(chat, between):
    thread = chat(ASKS, *between, "ada: never mind, figured it out: postgres was not listening on the bridge")
    assert roles(summarise(thread)) == (State.RESOLVED, 0, len(thread) - 1, None)


@pytest.mark.parametrize(
    "rest",
    [
        [],
        ["ada: anyone?"],
        ["ada: thanks in advance"],
        ["bo: hi ada"],
        ["bo: same here"],
        ["bo: no idea, sorry", "ada: ok, thanks"],
        ["bo: which OS are you on?", "ada: Debian, thanks"],
    ],
)
def test_unanswered(chat, rest):
    assert roles(summarise(chat(ASKS, *rest))) == (State.UNANSWERED, 0, None, None)


def test_a_request_needs_no_question_mark(chat):
    thread = chat("ada: my build fails with a linker error about libssl", "bo: install libssl-dev")
    assert roles(summarise(thread)) == (State.ANSWERED, 0, 1, None)


def test_a_discussion_gets_its_points(chat):
    summary = summarise(
        chat(
            "ada: Version 3 of the scheduler is released, with a new plugin interface.",
            "bo: nice",
            "cy: The plugin interface makes the scheduler much easier to extend.",
            "bo: lol",
            "di: Startup time dropped by half on our cluster as well.",
        )
    )
    assert roles(summary) == (State.DISCUSSION, None, None, None)
    assert [point.message.id for point in summary.points] == ["0", "2", "4"]


def test_a_chosen_answer_outranks_the_model(chat):
    thread = chat(ASKS, ANSWERS, "cy: or switch to host networking")
    assert roles(summarise(thread, answer="2")) == (State.RESOLVED, 0, 2, None)
    assert summarise(thread, answer="unknown") == summarise(thread)


def test_edits_and_erasures_are_followed(chat):
    question, answer, thanks = chat(ASKS, ANSWERS, "ada: thanks")
    assert summarise([question, answer, thanks.with_text("still fails")]).state is State.ANSWERED
    erased = summarise([question, answer.with_text(""), thanks], answer="1")
    assert (erased.state, erased.people) == (State.UNANSWERED, ("ada",))
    assert summarise([question.with_text("")]).title == summarise([]).title == ""


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Hi all! How do I rotate the nginx logs? Thanks in advance", "Rotate the nginx logs"),
        ("hey guys, is there a way to cache wheels in CI?", "Cache wheels in CI"),
        ("hi", "Hi"),
        ("https://example.org/a", "https://example.org/a"),
    ],
)
def test_titles(chat, text, title):
    assert summarise(chat(f"ada: {text}")).title == title


def test_links_and_code_stand_apart_with_the_answers_first(chat):
    trace = "\n".join(f"  File job.py, line {n}, see http://localhost/{n}" for n in range(40))
    summary = summarise(
        chat(
            f"ada: My job crashes:\n```\n{trace}\n```\nHow do I retry it?",
            "bo: Use [this](https://example.org/Retry_(jobs)), like so:\n```py\nif x:\n    retry()\n```",
        )
    )
    assert summary.question.text == "My job crashes: … How do I retry it?"
    assert [link.text for link in summary.links] == ["https://example.org/Retry_(jobs)"]
    assert summary.code[0].text == "if x:\n    retry()"
    assert summary.code[1].text.endswith("\n…")


def test_a_long_question_keeps_the_sentence_that_asks(chat):
    story = "We moved our builds to a bigger machine last week and kept the old settings. " * 8
    quoted = summarise(chat(f"ada: {story}Why is the cache always cold?")).question.text
    assert quoted.startswith("We moved") and quoted.endswith("Why is the cache always cold?")


def test_five_hundred_messages_make_a_short_summary(chat):
    filler = [f"p{n % 7}: the weather in town {n} is mild today" for n in range(497)]
    assert roles(summarise(chat(ASKS, *filler, ANSWERS, "ada: bo: that worked"))) == (
        State.RESOLVED,
        0,
        498,
        499,
    )
    assert len(summarise(chat(*filler)).points) == 5


PIECES = st.sampled_from(
    [
        "hi",
        "ada",
        "bo:",
        "@bo",
        "thanks",
        "still fails",
        "how do I",
        "?",
        ".",
        "(",
        ")",
        '"',
        "`",
        "```",
        "\n",
        "> ",
    ]
) | st.sampled_from(
    ["nvm", "use", "docker", "https://x.org/a", "[a](http://b)", "**", "w" * 300, "é İ", "好", "  "]
)
LINES = st.tuples(st.sampled_from(["ada", "bo"]), st.lists(PIECES, max_size=9), st.sampled_from(["", " "]))


@given(lines=st.lists(LINES, min_size=1, max_size=6), chosen=st.none() | st.integers(0, 5).map(str))
def test_any_thread_gets_a_consistent_summary_in_peoples_own_words(chat, lines, chosen):
    thread = chat(*(f"{who}: {gap.join(pieces)}" for who, pieces, gap in lines))
    summary = summarise(thread, answer=chosen)
    assert bool(summary.title) == any(placed.message.text.strip() for placed in thread)
    assert len(summary.title) <= 80 and "\n" not in summary.title
    assert (summary.question is None) == (summary.state is State.DISCUSSION)
    only_thanked = summary.state is State.RESOLVED and summary.outcome and not summary.answer
    assert only_thanked or (summary.answer is None) == (summary.state in (State.DISCUSSION, State.UNANSWERED))
    assert standing(thread) == summarise(thread).standing
    for quote in filter(None, (summary.question, summary.answer, summary.outcome, *summary.points)):
        assert 0 < len(quote.text) <= LONGEST + 2 and "\n" not in quote.text
        assert all(word in quote.message.text for word in quote.text.replace("…", " ").split())
    assert all(link.text in link.message.text for link in summary.links)


@pytest.mark.parametrize(
    "reply",
    [
        "bo: haha, good luck with that",
        "bo: lol docker",
        "bo: I have the same problem here",
        "bo: I will check it today",
        "bo: ada: let me have a look",
        "bo: sorry, I'm no expert on that",
        "bo: ada: can you paste your compose file?",
    ],
)
def test_a_joke_a_promise_or_sympathy_is_no_answer(chat, reply):
    assert roles(summarise(chat(ASKS, reply))) == (State.UNANSWERED, 0, None, None)


def test_thanks_for_a_promise_does_not_resolve(chat):
    thread = chat(ASKS, "bo: I will check it today", "ada: thanks!")
    assert roles(summarise(thread)) == (State.UNANSWERED, 0, None, None)


def test_an_own_solution_stands_though_the_talk_goes_on(chat):
    thread = chat(
        ASKS,
        "ada: Never mind, I found it: postgres listens only on the loopback interface by default",
        "bo: The defaults of that image are confusing in several ways",
        "ada: Yes, I am still not sure why they chose them. Is it for safety?",
    )
    assert roles(summarise(thread)) == (State.RESOLVED, 0, 1, None)


def test_the_name_of_a_picture_is_neither_title_nor_answer(chat):
    summary = summarise(
        chat(
            "ada: what is the `C` here?",
            "ada: Screenshot 2024-05-08 at 9.18.28 PM.png",
            "bo: image.png",
            "bo: It is the set of cores, see section 4",
            "ada: thanks",
        )
    )
    assert roles(summary) == (State.RESOLVED, 0, 3, 4)
    assert "png" not in summary.title


def test_a_clarifying_question_alone_is_no_answer(chat):
    summary = summarise(chat(ASKS, "cy: ada: do you have postgres installed?", "ada: yes, version 16"))
    assert (summary.state, summary.answer) == (State.UNANSWERED, None)
