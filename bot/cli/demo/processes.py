"""A Synapse and a bot on loopback, each in a process of its own. Synapse is AGPL, and is never imported."""

import importlib.util
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, TypeVar

from bot.core.config import ENVIRONMENT
from models.errors import UnbraidError

T = TypeVar("T")

SERVER_NAME = "localhost"
_NO_LIMIT = {"per_second": 10_000, "burst_count": 10_000}
NO_RATE_LIMITS: dict[str, Any] = {
    **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"), _NO_LIMIT),
    "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _NO_LIMIT),
    "rc_joins": dict.fromkeys(("local", "remote"), _NO_LIMIT),
    "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _NO_LIMIT),
}


def free_port() -> int:
    """It is below the range for outgoing connections, which could take it before its server listens."""
    while True:
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    """The condition's first value that is true."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise UnbraidError(f"Gave up waiting for {what}.")
        time.sleep(pause := min(pause * 1.5, 0.2))
    return value


class _Server:
    """A process that answers HTTP on `port`, and writes its output to `log`."""

    name: str
    health: str

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / f"{self.name}.log"
        self.process: subprocess.Popen[bytes] | None = None

    def get(self, path: str) -> tuple[int, str]:
        """The status and the body; status 0 if nothing listens."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        with suppress(OSError, HTTPException), closing(connection):
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        return 0, ""

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            if self.process is None or self.process.poll() is not None:
                last = self.log.read_text().strip().rpartition("\n")[2]
                raise UnbraidError(f"The {self.name} did not start: {last}")
            return self.get(self.health)[0] == 200

        wait_until(ready, f"the {self.name} to start")

    def stop(self, *, kill: bool = False) -> int | None:
        """Returns the exit status."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.kill() if kill else process.terminate()
        try:
            return process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            return process.wait()

    def _launch(self, *arguments: str | Path) -> None:
        # A real bot's secrets and database must not leak into this one.
        environment = {name: value for name, value in os.environ.items() if name not in ENVIRONMENT}
        with self.log.open("ab") as log:
            command = [sys.executable, "-P", *arguments]
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )


class Synapse(_Server):
    name, health = "homeserver", "/health"

    def __init__(self, folder: Path, **settings: Any) -> None:
        if importlib.util.find_spec("synapse") is None:
            raise UnbraidError("The demo needs a homeserver: install unbraid[demo].")
        super().__init__(folder)
        (folder / "signing.key").write_text(f"ed25519 a_demo {secrets.token_hex(22)[:43]}\n")
        logging = {"version": 1, "handlers": {"all": {"class": "logging.StreamHandler"}}}
        (folder / "logging.json").write_text(
            json.dumps(logging | {"root": {"level": "ERROR", "handlers": ["all"]}})
        )
        self.replay_token = secrets.token_hex()
        """An application service's token, with which anyone's message can be given a timestamp."""
        service: dict[str, Any] = {
            "id": "replay",
            "url": None,
            "as_token": self.replay_token,
            "hs_token": secrets.token_hex(),
        }
        service |= {"sender_localpart": "replay", "rate_limited": False}
        everyone = {"namespaces": {"users": [{"regex": "@.*", "exclusive": False}]}}
        (folder / "replay.json").write_text(json.dumps(service | everyone))
        listener = {"port": self.port, "bind_addresses": ["127.0.0.1"], "type": "http"}
        config = {
            "server_name": SERVER_NAME,
            "public_baseurl": self.url,
            "listeners": [listener | {"resources": [{"names": ["client"]}]}],
            "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
            "media_store_path": str(folder / "media"),
            "signing_key_path": str(folder / "signing.key"),
            "log_config": str(folder / "logging.json"),
            "macaroon_secret_key": secrets.token_hex(),
            "enable_registration": True,
            "enable_registration_without_verification": True,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "app_service_config_files": [str(folder / "replay.json")],
            "report_stats": False,
            "bcrypt_rounds": 4,
            "presence": {"enabled": False},
            # Otherwise a repeated sync is answered from a cache, two minutes stale.
            "caches": {"sync_response_cache_duration": 0},
        }
        (folder / "homeserver.json").write_text(json.dumps(config | NO_RATE_LIMITS | settings))

    def launch(self) -> None:
        self._launch("-m", "synapse.app.homeserver", "-c", self.folder / "homeserver.json")


class BotProcess(_Server):
    name, health = "bot", "/healthz"

    def __init__(self, folder: Path, **sections: dict[str, Any]) -> None:
        super().__init__(folder)
        self.config_file = folder / "config.toml"
        self.sections = {"web": {"listen": f"127.0.0.1:{self.port}"}, **sections}
        self.write_config()

    def write_config(self) -> None:
        # JSON's strings, numbers, booleans and lists are TOML's too.
        values = (
            (name, key, value) for name, section in self.sections.items() for key, value in section.items()
        )
        self.config_file.write_text(
            "".join(f"{name}.{key} = {json.dumps(value)}\n" for name, key, value in values)
        )

    def launch(self) -> None:
        self._launch("-m", "bot", "run", "--config", self.config_file)


class ConsoleProcess(BotProcess):
    def launch(self) -> None:
        self._launch("-m", "bot", "serve", "--config", self.config_file)
