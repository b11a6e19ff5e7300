"""Links, sessions, forged requests, tokens and reverse proxies."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from bot.cli import unbraid
from bot.cli.demo.processes import ConsoleProcess
from bot.threads import access
from bot.web.query import csrf_token
from storage import credentials
from storage.visibility import OPERATOR
from tests.bot.web.site import ADA, MOD, SECOND_MOD, Chat, Client, Room


def address(link):
    return urlsplit(link)._replace(scheme="", netloc="").geturl()


def log_in(site, link):
    answer = Client(site).request("POST", address(link))
    assert answer.status == 303
    return Client(site, re.search(r"=(\w+)", answer.headers["Set-Cookie"])[1])


def test_a_preview_does_not_use_a_link_up_and_logging_in_does(site, room):
    link, anyone = address(site.link()), Client(site)
    for method in ("GET", "HEAD", "GET"):
        preview = anyone.request(method, link)
        assert preview.status == 200 and "Set-Cookie" not in preview.headers and MOD not in preview.text
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: anyone.request("POST", link), range(4)))
    assert sorted(answer.status for answer in answers) == [303, 401, 401, 401]
    [cookie] = [answer.headers["Set-Cookie"] for answer in answers if answer.status == 303]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie


def test_links_and_sessions_expire_and_a_new_link_replaces_the_last(site, room, monkeypatch):
    replaced, used = site.link(), site.link()
    assert Client(site).get(address(replaced)).status == 401
    client, late, now = log_in(site, used), site.link(), time.time()
    monkeypatch.setattr(time, "time", lambda: now + access.LINK_SECONDS + 1)
    assert (Client(site).request("POST", address(late)).status, client.get("/").status) == (401, 200)
    monkeypatch.setattr(time, "time", lambda: now + access.SESSION_SECONDS + 1)
    assert client.get("/").status == 401


def test_one_kind_of_secret_does_not_pass_for_another(site, room, moderator):
    link = site.link().partition("=")[2]
    for session, token in ((moderator.token, moderator.session), (link, link)):
        swapped = Client(site, session, token)
        assert (swapped.get("/").status, swapped.get("/api/v1/rooms").status) == (401, 401)
    assert moderator.get("/login", token=moderator.token).status == 401


def test_logging_out_ends_this_session_or_all(site, room):
    first, second, third, other = site.client(), site.client(), site.client(), site.client(SECOND_MOD)
    first.post("/logout")
    assert (first.get("/").status, second.get("/").status) == (401, 200)
    second.post("/logout", everywhere="1")
    assert (third.get("/").status, other.get("/").status) == (401, 200)


def test_a_form_from_another_site_changes_nothing(site, room, chat, moderator):
    path, right = f"{room.path}/threads/2/confirm", f"csrf={csrf_token(moderator.session)}"
    for body, headers in (
        ("", {}),
        ("csrf=%C3%A9", {}),
        (f"csrf={csrf_token(site.client().session)}", {}),
        (right, {"Origin": "https://elsewhere.example"}),
        (right, {"Origin": "null"}),
        (right, {"Sec_Fetch_Site": "same-site"}),
    ):
        assert moderator.request("POST", path, body, **headers).status == 403
    assert moderator.get(path).status == 405
    assert moderator.get(f"{room.api}/corrections").json["corrections"] == []
    assert Client(site).request("POST", address(site.link()), Sec_Fetch_Site="cross-site").status == 403
    assert moderator.request("POST", path, right, Origin=site.config.web.url).status == 303


def test_a_form_leads_back_only_to_a_page_of_its_room(room, chat, moderator):
    for back, expected in (
        ("review?because=links", "review?because=links&"),
        ("//elsewhere.example", "threads/2?"),
    ):
        answer = moderator.post(f"{room.path}/threads/2/confirm", back=back)
        assert answer.headers["Location"].startswith(f"{room.path}/{expected}done=")


def test_every_answer_is_confined_and_not_cached(room, moderator):
    for path in ("/", "/nothing", "/login", "/api/v1/rooms", f"{room.path}/ratings.csv"):
        headers = moderator.get(path).headers
        policy = headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


def test_a_token_is_shown_once_reads_by_default_and_can_be_revoked(site, room, chat, moderator):
    secret = re.search(r'id="secret">(\w+)', moderator.post("/tokens", name="Reports").text)[1]
    program, listed = Client(site, token=secret), moderator.get("/tokens").text
    assert secret not in listed and "Reports" in listed
    assert program.get(f"{room.api}/threads/1").status == 200
    assert program.post(f"{room.api}/threads/1/confirm").json == {"error": "This token may only read."}
    revoke = re.findall(r'action="(/tokens/\d+/revoke)"', listed)[-1]
    assert site.client(SECOND_MOD).post(revoke).status == 404
    assert moderator.post(revoke).status == 303
    assert program.get(f"{room.api}/threads/1").status == 401
    assert moderator.post("/tokens", name=" ").status == 400


def test_the_database_holds_no_secret(new_site, tmp_path):
    site = new_site()
    client = site.client()
    held = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert MOD.encode() in held and client.session.encode() not in held and client.token.encode() not in held


@pytest.mark.parametrize("forwarded", ["/unbraid", ""])
def test_behind_a_proxy_that_keeps_or_strips_its_path(new_site, forwarded):
    site = new_site(public_url="https://example.org/unbraid/")
    room = Room(site)
    Chat.said_in(room)
    link = site.link()
    assert link.startswith("https://example.org/unbraid/login?")
    answer = Client(site).request(
        "POST", forwarded + link.partition("/unbraid")[2], Origin="https://example.org"
    )
    assert answer.headers["Location"] == f"/unbraid{room.path}/threads"
    assert "Secure" in answer.headers["Set-Cookie"] and "Path=/unbraid" in answer.headers["Set-Cookie"]
    for page in ("threads", "threads/1", "braid", "satisfaction"):
        html = site.client().get(f"{forwarded}{room.path}/{page}").text
        own = re.findall(r'(?:href|src|action|url)="(/[^"]*)"', html)
        assert len(own) > 10 and all(each.startswith("/unbraid/") for each in own)


def test_the_operator_makes_links_and_tokens_on_the_command_line(new_site, tmp_path):
    site, config = new_site(), tmp_path / "config.toml"
    archive = Room(site, "Archive", moderators=[])
    Room(site)
    config.write_text(
        f'matrix = {{homeserver = "http://127.0.0.1", user_id = "@a:b"}}\nweb.listen = {site.port}'
    )

    def run(*arguments):
        return CliRunner().invoke(unbraid, [*arguments, "--config", str(config)])

    operator, moderator = (log_in(site, run("login", *who).output.strip()) for who in ((), ("--user", MOD)))
    assert [each.get(f"{archive.path}/threads").status for each in (operator, moderator)] == [200, 404]
    assert log_in(site, run("login", "--user", ADA).output.strip()).get("/").status == 200
    assert "is in no room" in run("login", "--user", "@nobody:test").output
    assert "moderates no room" in run("token", "create", "Mine", "--user", ADA).output
    program = Client(site, token=run("token", "create", "Backups").output.strip())
    assert len(program.get("/api/v1/rooms").json["rooms"]) == 2
    token_id, *about = run("token", "list").output.split()
    assert about == ["operator", "reads", "Backups"]
    assert [run("token", "revoke", token_id).exit_code for _ in range(2)] == [0, 1]
    run("login", "--user", MOD, "--revoke")
    assert [program.get("/api/v1/rooms").status, moderator.get("/").status, operator.get("/").status] == [
        401,
        401,
        200,
    ]
    assert site.read(credentials.tokens, OPERATOR) == []


def test_serve_runs_the_console_without_a_homeserver(tmp_path):
    console = ConsoleProcess(tmp_path, matrix={"homeserver": "http://127.0.0.1", "user_id": "@unbraid:test"})
    console.launch()
    try:
        console.wait_until_ready()
        link = CliRunner().invoke(unbraid, ["login", "--config", str(console.config_file)]).output.strip()
        assert "No rooms yet" in log_in(console, link).get("/").text
    finally:
        console.stop()
    assert "token=" not in console.log.read_text()


def test_a_token_form_that_is_sent_again_makes_no_second_token(new_site):
    site = new_site()
    Room(site)
    client = site.client()
    [latest] = re.findall(r'name="latest" value="(\d+)"', client.get("/tokens").text)
    assert [client.post("/tokens", name="reports", latest=latest).status for _ in range(2)] == [200, 409]
    assert client.get("/tokens").text.count("reports") == 1
