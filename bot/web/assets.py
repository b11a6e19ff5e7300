"""The style sheet, the script and the icon."""

import hashlib
from pathlib import Path

from aiohttp import web

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOLDER = Path(__file__).parent / "static"
_FILES = {path.name: path.read_bytes() for path in sorted(_FOLDER.iterdir()) if path.suffix in _TYPES}
VERSION = hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]
"""It is in each file's address, so that browsers may keep the files for good."""


async def serve(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _FILES:
        raise web.HTTPNotFound
    lasting = {"Cache-Control": "public, max-age=31536000, immutable"}
    return web.Response(
        body=_FILES[name], content_type=_TYPES[Path(name).suffix], charset="utf-8", headers=lasting
    )
