"""The Markdown, as a CommonMark parser with GitHub's extensions reads it."""

from datetime import UTC

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.history.exporting import markdown
from bot.threads.views import ThreadView
from models.message import Message, Origin, ThreadedMessage
from models.summary import Quote, State, Summary
from storage.messages import StoredMessage

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"\\`*_[]()<>&|~#!-+=:.1a \n\t\r",
    "```",
    "~~~",
    "    ",
    "<b>",
    "&lt;",
    "![x](y)",
    "\n\n",
    "---",
    "\xa0",
]


def view_of(*texts, name="ada"):
    said = [Message(str(number), 0, name, text) for number, text in enumerate(texts)]
    held = [
        StoredMessage(ThreadedMessage(each, 1, None, 1, Origin.MODEL, (), ()), 0, name, "shared", None)
        for each in said
    ]
    return ThreadView(1, held, Summary(texts[0], State.UNANSWERED, Quote(said[0], texts[0]), people=(name,)))


def parsed(name, text):
    """The kinds of markup, and the text that shows."""
    blocks = PARSER.parse("".join(markdown.room(name, [view_of(text, "last", name=name)], UTC)))
    tokens = [token for block in blocks for token in block.children or [block]]
    plain = ("text", "hardbreak", "fence")
    shown = "".join(token.content for token in tokens if token.type in plain)
    return [token.type for token in tokens if token.type not in plain], "".join(shown.split())


@settings(max_examples=200)
@given(*[st.lists(st.sampled_from(PIECES), max_size=12).map("".join).filter(str.strip)] * 2)
@example("[me](javascript:x)", "<script>x</script>\n# big\n1. one\n===\n| a |\n|---|")
@example("_a_", "see\n```\n# code\n````\n<b>\n```")
def test_what_people_type_stays_text(name, text):
    def typed(words):
        return "".join(words.replace("\r\n", "\n").replace("\r", "\ufffd").split())

    markup, shown = parsed("NAME", "TEXT")
    assert parsed(name, text) == (markup, shown.replace("NAME", typed(name)).replace("TEXT", typed(text)))


def test_threads_come_with_their_summaries_as_corrected(new_community):
    community = new_community()
    dev = community.room()
    community.say(dev, "@ada:x", "How do I run test_login.py alone?", thread="a")
    answer = community.say(dev, "@ben:x", "Like this:\n```\n  pytest test_login.py\n```", thread="a")
    community.correct(dev, "rename", 1, "One test file")
    community.correct(dev, "answer", 1, answer.message.id)
    community.say(community.room("ops"), "@cy:x", "see https://example.org/a_?b=1&c#d.")
    text = community.run("export", "--format", "markdown").stdout
    assert (
        "## Thread 1: One test file\n\nResolved, answer checked · 2 messages, 2 people · 2023-11-14\n" in text
    )
    assert "- **Asked by** Ada: How do I run test_login.py alone?\n- **✓ Answered by** Ben: " in text
    assert "> ````\n> Like this:\n> ```\n>   pytest test_login.py\n" in text
    assert text.startswith("# dev\n") and "\n# ops\n" in text
    assert "**Cy**: see <https://example.org/a_?b=1&c#d>.\n" in text
