import re
from pathlib import Path

import pytest

from bot.core.config import ENVIRONMENT, Config, load_config
from models.errors import UnbraidError

EXAMPLE = Path(__file__).parents[3] / "config.example.toml"
MINIMAL = (
    '[matrix]\nhomeserver = "https://example.org/"\nuser_id = "@bot:example.org"\naccess_token = "hunter2"\n'
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    for variable in ENVIRONMENT:
        monkeypatch.delenv(variable, raising=False)

    def load(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "config.toml")

    return load


def test_the_defaults_are_closed_and_local(load, tmp_path):
    config = load(MINIMAL)
    assert (config.matrix.homeserver, config.matrix.invites) == ("https://example.org", "admins")
    assert (config.web.url, config.folder, config.llm.url) == ("http://127.0.0.1:8080", tmp_path, None)
    assert "hunter2" not in repr(config)


def test_the_example_names_every_key_and_is_valid_with_all_of_them(load):
    config = load(re.sub(r"(?m)^# (?=\w+ = )", "", EXAMPLE.read_text()))
    for name in Config.model_fields.keys() - {"folder"}:
        section = getattr(config, name)
        assert section.model_fields_set == type(section).model_fields.keys()


def test_a_file_from_windows_and_a_list_of_one_are_understood(load):
    config = load((MINIMAL + 'admins = "@me:x"\ninvites = "Anyone"\n').replace("\n", "\r\n"), "utf-8-sig")
    assert (config.matrix.admins, config.matrix.invites) == (("@me:x",), "anyone")


@pytest.mark.parametrize(
    ("listen", "url"), [("9000", "127.0.0.1:9000"), ('"[::1]:80"', "[::1]:80"), ('":81"', "127.0.0.1:81")]
)
def test_a_port_alone_stays_on_loopback(load, listen, url):
    assert load(f"{MINIMAL}[web]\nlisten = {listen}").web.url == f"http://{url}"


def test_links_to_a_console_on_every_interface_name_loopback(load, monkeypatch):
    monkeypatch.setenv("UNBRAID_LISTEN", "0.0.0.0:8080")
    web = load(MINIMAL).web
    assert (web.listen.host, web.url) == ("0.0.0.0", "http://127.0.0.1:8080")


def test_the_environment_outranks_the_file_and_paths_start_beside_it(load, monkeypatch, tmp_path):
    monkeypatch.setenv("UNBRAID_ACCESS_TOKEN", "fresh\n")
    monkeypatch.setenv("UNBRAID_DATABASE_URL", "postgresql://db/unbraid")
    config = load(MINIMAL + '[bot]\nmodel = "weights"')
    assert (config.matrix.access_token.get_secret_value(), config.storage.url) == (
        "fresh",
        "postgresql://db/unbraid",
    )
    assert config.bot.model == tmp_path / "weights"


def test_a_password_is_taken_as_it_is_written(load):
    assert load(MINIMAL + 'password = " spaced "').matrix.password.get_secret_value() == " spaced "


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (MINIMAL.replace("user_id", "#"), "matrix.user_id is missing"),
        (MINIMAL.replace("homeserver", "homserver"), "Did you mean matrix.homeserver?"),
        (MINIMAL.replace("[matrix]", "[Matrix]"), "Did you mean matrix?"),
        (MINIMAL + 'url = "sqlite:///a.db"', "Did you mean storage.url?"),
        (MINIMAL.replace("https://", ""), 'matrix.homeserver should look like "https://'),
        (MINIMAL.replace(".org/", ".org:port"), "matrix.homeserver should look like"),
        (MINIMAL.replace("@bot", "bot"), "matrix.user_id should look like"),
        (MINIMAL.replace("hunter2", "hunter2 …"), "matrix.access_token is not a token"),
        (MINIMAL + 'admins = ["me"]', "matrix.admins should look like"),
        (MINIMAL + 'rooms = ["org/repo"]', "matrix.rooms should look like"),
        (MINIMAL + 'invites = "yes"', "matrix.invites should be 'admins' or 'anyone'"),
        (MINIMAL + '[web]\nlisten = "everywhere"', "web.listen should look like"),
        (MINIMAL + "[storage]\nretention_days = 0", "storage.retention_days should be greater than 0"),
        (MINIMAL + "[storage]\nretention_days = true", "storage.retention_days should be a"),
        (MINIMAL + '[bot]\nbackfill = "50"', "bot.backfill should be a number, written without quotes"),
        (MINIMAL + '[bot]\ntimezone = "Mars"', "bot.timezone should look like"),
        (MINIMAL + '[bot]\nprefix = ""', "bot.prefix should look like"),
        ("matrix = 3", "matrix should be a section"),
        (MINIMAL.replace('"hunter2"', "hunter2"), "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
)
def test_a_fault_gets_one_line_that_names_it_and_shows_no_secret(load, text, says):
    with pytest.raises(UnbraidError) as raised:
        load(text)
    line = str(raised.value)
    assert says in line and "\n" not in line and "hunter2" not in line


def test_a_file_that_cannot_be_read(load, tmp_path):
    with pytest.raises(UnbraidError, match="Save it as UTF-8"):
        load(MINIMAL, "utf-16")
    with pytest.raises(UnbraidError, match=r"Cannot read .* `unbraid init`"):
        load_config(tmp_path / "missing.toml")


def test_an_empty_section_is_harmless_and_a_removed_setting_points_to_the_changelog(load):
    assert load(MINIMAL + "[learning]\n# enabled = true\n[gist]\n[whatever]\n") == load(MINIMAL)
    with pytest.raises(UnbraidError, match=r"learning\.enabled is not a setting.*CHANGELOG\.md"):
        load(MINIMAL + "[learning]\nenabled = false\n")


def test_only_the_bot_needs_a_matrix_section(load, tmp_path, monkeypatch):
    monkeypatch.setenv("UNBRAID_ACCESS_TOKEN", "token")
    assert load("[web]\npublish = true").web.publish
    with pytest.raises(UnbraidError, match=r"\[matrix\] is missing"):
        load_config(tmp_path / "config.toml", needs_matrix=True)
