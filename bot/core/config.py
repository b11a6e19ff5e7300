"""The config file. config.example.toml explains each key."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from models.errors import UnbraidError

ENVIRONMENT = {
    "UNBRAID_ACCESS_TOKEN": ("matrix", "access_token"),
    "UNBRAID_PASSWORD": ("matrix", "password"),
    "UNBRAID_DATABASE_URL": ("storage", "url"),
    "UNBRAID_LISTEN": ("web", "listen"),
    "UNBRAID_LLM_URL": ("llm", "url"),
    "UNBRAID_LLM_MODEL": ("llm", "model"),
    "UNBRAID_LLM_API_KEY": ("llm", "api_key"),
}
_LARGEST_FILE = 1_000_000
_NO_FILE = " Write one with `unbraid init`. To work with logs alone, an empty file will do."
_SEE_EXAMPLE = "`unbraid init --example` prints every setting."


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _like(pattern: str, example: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"should look like {example}")
        return value

    return AfterValidator(check)


def _url(value: str) -> str:
    found = re.fullmatch(r"(?i:https?)://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::(\d{1,5}))?(?:/[^\s?#]*)?", value)
    if not found or int(found[1] or 0) > 65535:
        raise ValueError('should look like "https://matrix.example.org"')
    return value.rstrip("/")


def _address(value: object) -> Address:
    found = re.fullmatch(r"(?:(?:\[([0-9a-fA-F:]+)\]|([\w.-]+))?:)?(\d{1,5})", str(value).strip())
    if not found or int(found[3]) > 65535:
        raise ValueError('should look like "127.0.0.1:8080"')
    return Address(found[1] or found[2] or "127.0.0.1", int(found[3]))


def _secret(value: object) -> object:
    """Wrapped here, since a section trims the space around plain strings."""
    return SecretStr(value) if value and isinstance(value, str) else value or None


def _token(value: SecretStr | None) -> SecretStr | None:
    value = value and SecretStr(value.get_secret_value().strip())
    if value and not re.fullmatch(r"[!-~]+", value.get_secret_value()):
        raise ValueError("is not a token: paste the bot account's own, or remove the key and set password")
    return value


def _beside_the_file(value: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / value.expanduser()


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


UserId = Annotated[str, _like(r"@[^:\s]+:\S+", '"@name:example.org"')]
RoomName = Annotated[str, _like(r"#[^:\s]+:\S+|!\S+", '"#room:example.org" or "!id"')]
Url = Annotated[str, AfterValidator(_url)]
Secret = Annotated[SecretStr | None, BeforeValidator(_secret)]
Place = Annotated[Path, AfterValidator(_beside_the_file)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False)


class Matrix(_Section):
    homeserver: Url
    user_id: UserId
    access_token: Annotated[Secret, AfterValidator(_token)] = None
    password: Secret = None
    admins: Annotated[tuple[UserId, ...], BeforeValidator(_listed)] = ()
    rooms: Annotated[tuple[RoomName, ...], BeforeValidator(_listed)] = ()
    invites: Annotated[Literal["admins", "anyone"], BeforeValidator(_lowered)] = "admins"

    @property
    def server_name(self) -> str:
        return self.user_id.partition(":")[2]


class Storage(_Section):
    url: str = Field(default="sqlite:///unbraid.db", repr=False)
    keys: Place | None = None
    retention_days: float | None = Field(default=None, gt=0, strict=True)


class Web(_Section):
    listen: Annotated[Address, BeforeValidator(_address)] = Address("127.0.0.1", 8080)
    public_url: Url | None = None
    publish: bool = False

    @property
    def url(self) -> str:
        """Where people reach the console."""
        # An address that stands for every interface is not one that a browser can open.
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.listen.host, self.listen.host)
        return self.public_url or f"http://{Address(host, self.listen.port)}"


class Bot(_Section):
    prefix: Annotated[str, _like(r"\S{1,20}", '"!"')] = "!"
    timezone: ZoneInfo = ZoneInfo("UTC")
    backfill: int = Field(default=500, ge=0, le=100_000, strict=True)
    model: Place | None = None
    rooms_in_memory: int = Field(default=400, ge=1)


class Llm(_Section):
    url: Url | None = None
    model: str = ""
    api_key: Secret = None
    seconds: float = Field(default=15, gt=0, le=300)
    encrypted_rooms: bool = False

    @model_validator(mode="after")
    def _complete(self) -> "Llm":
        if bool(self.url) != bool(self.model):
            raise ValueError("needs both a url and a model")
        return self


NO_MATRIX = Matrix.model_construct(homeserver="", user_id="")
"""Imported logs can be searched and published without an account."""


class Config(_Section):
    matrix: Matrix = NO_MATRIX
    storage: Storage = Storage()
    web: Web = Web()
    bot: Bot = Bot()
    llm: Llm = Llm()
    folder: Path = Path()
    """Where relative paths start: the folder of the file."""


def load_config(path: Path, *, use_environment: bool = True, needs_matrix: bool = False) -> Config:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LARGEST_FILE + 1)
        if len(text) > _LARGEST_FILE:
            raise UnbraidError(f"{path} is too large to be a config file.")
        values = tomllib.loads(text)
    except OSError as error:
        advice = _NO_FILE if isinstance(error, FileNotFoundError) else ""
        raise UnbraidError(f"Cannot read {path}: {error.strerror}.{advice}") from None
    except UnicodeDecodeError:
        raise UnbraidError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UnbraidError(f"{path} is not valid TOML: {error}.") from None
    # `unbraid init` writes every section, so configs hold empty ones that a later release no longer knows.
    values = {name: section for name, section in values.items() if section != {}}
    for variable, (section, key) in ENVIRONMENT.items():
        if section == "matrix" and section not in values:
            continue
        if use_environment and os.environ.get(variable) and isinstance(values.setdefault(section, {}), dict):
            values[section][key] = os.environ[variable]
    folder = path.absolute().parent
    try:
        config = Config.model_validate({**values, "folder": folder}, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the thing to mend.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise UnbraidError(f"{path}: {_explain(faults[0])}") from None
    if needs_matrix and config.matrix is NO_MATRIX:
        raise UnbraidError(f"{path}: [matrix] is missing. {_SEE_EXAMPLE}")
    return config


def _explain(fault: Any) -> str:
    """Names the key and never its value, which may be a secret."""
    key = ".".join(part for part in fault["loc"][:2] if isinstance(part, str))
    if fault["type"] == "missing":
        return f"{key} is missing. {_SEE_EXAMPLE}"
    if fault["type"] == "extra_forbidden":
        sections = {name: field.annotation for name, field in Config.model_fields.items() if name != "folder"}
        known = [
            f"{name}.{each}" for name, kind in sections.items() for each in getattr(kind, "model_fields", ())
        ]
        last = key.rpartition(".")[2].lower()
        close = [each for each in known if each.endswith(f".{last}")]
        close += difflib.get_close_matches(key.lower(), [*sections, *known], 1, 0.75)
        advice = f"Did you mean {close[0]}?" if close else _SEE_EXAMPLE
        if "." not in key and isinstance(fault["input"], dict):
            key = f"{key}.{next(iter(fault['input']))}"
        return f"{key} is not a setting. {advice} If it worked before, CHANGELOG.md says what to do."
    if fault["type"] == "model_type":
        return f"{key} should be a section: write [{key}] on a line of its own."
    if fault["type"] in ("int_type", "float_type") and isinstance(fault["input"], str):
        return f"{key} should be a number, written without quotes."
    if fault["type"] == "zoneinfo_str":
        return f'{key} should look like "Europe/Berlin".'
    return f"{key} {fault['msg'].removeprefix('Value error, ').removeprefix('Input ')}."
