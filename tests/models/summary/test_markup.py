"""All chat here is invented."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.summary.markup import HIDDEN, MAX_LENGTH, SPOILER, parse


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("use **bold**, *this*, _that_ and ~~not~~ ***all***", "use bold, this, that and all"),
        ("**One sentence. And another.**", "One sentence. And another."),
        ("set `a_*b*_ [x](y)` there", "set `a_*b*_ [x](y)` there"),
        ("my_file_name, __init__, a*b*c and 2 * 3 * 4", "my_file_name, __init__, a*b*c and 2 * 3 * 4"),
        ("pass *args and **kwargs", "pass *args and **kwargs"),
        (r"2\*\*x in my\_file", "2**x in my_file"),
        ("## Release notes\n* one\n- two", "Release notes\n• one\n• two"),
        ("> quoted\n\nmine", "quoted\n\nmine"),
        ("call table[i](x) now", "call table[i](x) now"),
        ("```\n**x** || y || z\n```", "```\n**x** || y || z\n```"),
        ("@**Ada L** look", "@Ada L look"),
        ("it was ||the butler|| all along", "it was [spoiler] all along"),
        ("||two. Sentences\nand `code`||", "[spoiler]"),
        ("`a || b || c` and x || y", "`a || b || c` and x || y"),
        ("it was [spoiler]", "it was [spoiler]"),
        ("try a || b with ||the key|| there", "try a [spoiler] there"),
        ("~~Delete ~/logs.\nReboot.~~ Use logrotate.", "Use logrotate."),
        ("use port ~~9090~~ 9100, or ~/.rc", "use port 9100, or ~/.rc"),
        ("see [![a.png](https://x.org/thumb/a.png)](https://x.org/a.png) now", "see a.png now"),
    ],
)
def test_markup_is_hidden_and_code_is_kept(text, plain):
    assert parse(text).plain() == plain


@pytest.mark.parametrize(
    ("text", "plain", "links"),
    [
        ("see [the **docs**](https://a.org/x_(y)).", "see the docs.", ["https://a.org/x_(y)"]),
        ('[docs](https://a.org "A title")', "docs", ["https://a.org"]),
        ("see <https://a.org/x|the docs>", "see the docs", ["https://a.org/x"]),
        ("see <https://a.org/x>", "see https://a.org/x", ["https://a.org/x"]),
        ("(at https://a.org/_x_/y).", "(at https://a.org/_x_/y).", ["https://a.org/_x_/y"]),
        ("**https://a.org/x**", "https://a.org/x", ["https://a.org/x"]),
        ("![a chart](https://a.org/c)", "a chart", []),
        ("[click](javascript:run)", "click", []),
        ("run `curl https://a.org`", "run `curl https://a.org`", []),
        ("||https://a.org/secret||", "[spoiler]", []),
    ],
)
def test_a_link_shows_its_label(text, plain, links):
    parsed = parse(text)
    assert (parsed.plain(), [link.url for link in parsed.links]) == (plain, links)


def test_the_limit_of_length_cuts_no_link_and_opens_no_spoiler():
    filler = "word " * (MAX_LENGTH // 5 - 4)
    assert parse(filler + "https://example.org/a/long/address").links == []
    assert "secret" not in parse("||the secret " + filler + " goes on and on and on||").plain()


PIECES = [
    "a",
    "b c",
    " ",
    "\n",
    "*",
    "**",
    "_",
    "`",
    "```",
    "||",
    "[",
    "]",
    "(",
    ")",
    "<",
    ">",
    "|",
    "\\",
    "# ",
]


@given(st.lists(st.sampled_from([*PIECES, "https://a.org/x", "](https://a.org)", "- "])).map("".join))
def test_every_character_keeps_its_position(text):
    masked = parse(text).masked
    assert all(new in (old, HIDDEN, SPOILER, "•") for old, new in zip(text, masked, strict=True))


def test_a_backslash_stays_unless_it_escapes_markup():
    assert parse(r"Type \<tab> after a\_b, or match \d\.").plain() == r"Type \<tab> after a_b, or match \d\."
