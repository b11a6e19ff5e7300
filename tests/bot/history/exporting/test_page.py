"""The page of `split --format html`, opened as a file in Chromium."""

import json
from itertools import islice

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from bot.cli import unbraid
from bot.web import single_page
from models.summary import Summariser, summarise
from tests.browser import browser  # noqa: F401
from tests.synthetic import chat

CHAT = [
    ("ada", "a", "How do I mount a volume in docker?"),
    ("ben", "b", "Why does my axolotl not eat?"),
    ("cy", "a", "ada: use the `-v` flag, it takes two paths"),
    ("ada", "a", "thanks, that worked"),
]
HOSTILE = (
    "</script><script>document.title='run'</script><!--<script> <img src=x onerror=alert(1)> &amp; ${1}"
    " https://example.invalid/'onmouseover='x javascript:alert(1) 🦊 " + "w" * 300
)


def split(folder, rooms):
    log = folder / "log.jsonl"
    rows = (
        {
            "id": n,
            "time": f"2024-05-01T14:0{n}:00Z",
            "sender": who,
            "thread": thread,
            "text": words,
            "room": room,
        }
        for room, lines in rooms.items()
        for n, (who, thread, words) in enumerate(lines)
    )
    log.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return CliRunner().invoke(unbraid, ["split", str(log), "--format", "html"], catch_exceptions=False)


@pytest.fixture(scope="module")
def two_rooms(tmp_path_factory):
    hostile = [(HOSTILE, "a", f"Why does {HOSTILE} fail?"), ("ben", "a", f"You can use {HOSTILE}")]
    return split(tmp_path_factory.mktemp("page"), {"dev": CHAT, '"><b>room': hostile}).stdout


@pytest.fixture
def opened(browser, tmp_path):  # noqa: F811
    """A request, a script error or a breach of the page's policy fails the test."""
    faults, pages = [], []

    def open_page(html, place="", **options):
        (file := tmp_path / "page.html").write_text(html, encoding="ascii")
        pages.append(page := browser.new_page(reduced_motion="reduce", **options))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: faults.append(line.text))
        page.on(
            "request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url)
        )
        page.goto(f"{file.as_uri()}#{place}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults


def summarised(_, messages):
    numbers = dict.fromkeys(each.thread for each in messages)
    threads = [[each for each in messages if each.thread == number] for number in numbers]
    return [(thread, summarise(thread, Summariser.load().analyse(thread))) for thread in threads]


def test_a_visitor_finds_their_way_by_keyboard(opened, two_rooms):
    page = opened(two_rooms, color_scheme="dark")
    numbers, press = page.locator(".braid-row .number"), page.keyboard.press
    expect(page.locator("h1")).to_have_text("4 messages, 2 threads")
    expect(numbers).to_have_text(["1", "2", "1", "1"])
    expect(page.locator(".braid-row").nth(1).locator(".strands i")).to_have_count(2)
    press("g")
    expect(numbers).to_have_text(["1", "1", "1", "2"])
    press("j")
    press("Enter")
    expect(page.locator(".braid-row.lit")).to_have_count(3)
    expect(page.locator(".answer-card")).to_contain_text("Resolved")
    press("o")
    expect(page.locator(".message.answer code")).to_have_text("-v")
    press("u")
    expect(page.locator(".row .line")).to_have_text([f"Asked by ben {CHAT[1][2]}"])
    page.go_back()
    expect(page.locator(".message")).to_have_count(3)
    press("/")
    page.keyboard.type("PATHS dock")
    expect(page.locator(".row .number")).to_have_text(["1"])
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 21, 25)")
    page.get_by_role("button", name="Light or dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_hostile_text_stays_text_and_fits_a_phone(opened, two_rooms):
    page = opened(two_rooms, viewport={"width": 360, "height": 700})
    page.get_by_label("Room").select_option(label='"><b>room')
    expect(page.locator(".braid-row .text").first).to_have_text(f"Why does {HOSTILE} fail?")
    for place, shown in [
        ("thread=1&grouped=1", "#isolated"),
        ("view=thread&thread=1", ".message"),
        ("view=threads&q=<img", ".row"),
        ('view=threads&q="><img src=x>&state=<img>&page=-3&order=x', ".empty"),
    ]:
        page.evaluate("place => location.hash = place", f"room=1&{place}")
        page.locator(shown).first.wait_for()
        assert page.locator("main :is(script, img, b, [onmouseover], [href^=javascript])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.title() == '"><b>room · Unbraid'


def test_a_long_log_is_drawn_a_stretch_at_a_time(opened):
    threaded = list(islice(chat(1, 1.7e9 + 3000), 450))
    page = opened("".join(single_page.page([("long", threaded)], summarised)))
    rows = page.locator(".braid-row")
    expect(rows).to_have_count(200)
    page.get_by_role("link", name="Last").click()
    expect(rows).to_have_count(50)
    expect(rows.last.locator(".text")).to_have_text(threaded[-1].message.text)
    page.get_by_label("Go to a day").fill("2023-11-14")
    expect(rows.first).to_have_id("m0")
    page.get_by_role("link", name="most tangled").click()
    page.wait_for_url("**from=*")
    expect(page.locator(f"#m{page.url.rpartition('from=')[2]}")).to_be_in_viewport()


def test_a_search_ignores_punctuation_and_shows_its_match(opened, tmp_path):
    lines = [*CHAT, ("dee", "c", "Is C++ supported? It doesn't say."), ("dee", "c", " "), ("eve", "d", "")]
    page = opened(split(tmp_path, {"dev": lines}).stdout)
    expect(page.locator("h1")).to_have_text("5 messages, 3 threads")
    page.keyboard.press("/")
    for typed, thread, marked in (
        ("paths?", "1", ["paths"]),
        ("`-v`, (flag)", "1", ["-v", "flag"]),
        ("c++", "3", ["C++"]),
        ('"doesn\'t"', "3", ["doesn't"]),
        ("volume/docker", "1", ["volume", "docker"]),
    ):
        page.get_by_label("Words").fill(typed)
        expect(page.locator(".row .number")).to_have_text([thread])
        expect(page.locator(".row mark")).to_have_text(marked)


def test_going_back_returns_to_the_same_place_in_a_list(opened):
    threaded = list(islice(chat(1, 1.7e9), 450))
    page = opened("".join(single_page.page([("long", threaded)], summarised)), "view=threads")
    title = page.locator(".row .title").nth(40)
    title.click()
    page.locator(".message").first.wait_for()
    page.go_back()
    expect(title).to_be_in_viewport()


def test_a_log_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(single_page, "MAX_MESSAGES", 3)
    result = split(tmp_path, {"dev": CHAT})
    assert result.exit_code == 1 and "at most 3 messages" in result.output and not result.stdout
