"""What an operator does and sees, and a small server to stand in for those that cannot run here."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from click.testing import CliRunner

from bot.cli import unbraid as cli


def run(*arguments, typed=None):
    return CliRunner().invoke(cli, list(map(str, arguments)), typed, catch_exceptions=False)


def check(world):
    """The lines of `unbraid check`, by their verdict."""
    result, lines = run("check", "--config", world.bot.config_file), defaultdict(list)
    for line in result.stdout.splitlines():
        lines[line[:5].strip()].append(line[6:])
    assert result.exit_code == bool(lines["fault"])
    return lines


def keys_of(world):
    """The bot's keys as another person sees them."""
    return world.admin.call("POST", "keys", "query", body={"device_keys": {world.account.id: []}})


def signed_devices(world):
    keys, user = keys_of(world), world.account.id
    signers = keys["self_signing_keys"].get(user, {}).get("keys", {}).keys()
    return [
        id for id, device in keys["device_keys"][user].items() if signers & device["signatures"][user].keys()
    ]


@contextmanager
def serving(answer):
    """The URL of a server on loopback. `answer(request, fields)` gives a status, and JSON or text."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            text = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            status, body = answer(self, json.loads(text) if text.startswith("{") else dict(parse_qsl(text)))
            self.send_response(status)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        do_GET = do_POST = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
