"""The aiohttp application, and the server that runs it."""

import asyncio
import gc
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from cachetools import TTLCache
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot.core.faults import log
from bot.core.services import Services
from bot.threads.views import CACHED_SECONDS, ViewCache
from bot.web import account, api, archive, editing, guard, pages, rendering, search, statistics
from bot.web.context import SERVICES, VIEW_CACHE, base_path
from models.errors import UnbraidError
from storage import accounts
from storage.database import Unavailable

ROUTES = tuple(route for part in (account, pages, statistics, editing, api, search) for route in part.ROUTES)
"""All that needs a login or a token. Of the rest, only the public archive tells of any room."""


def make_app(services: Services) -> web.Application:
    app = web.Application(middlewares=[guard.protect], client_max_size=guard.LARGEST_BODY)
    app[SERVICES], app[VIEW_CACHE] = services, ViewCache(services.analyser)
    app[search.FAQ_GROUPS] = TTLCache(100, search.CACHED_SECONDS)
    app.cleanup_ctx.extend((_expiring_cache, archive.throttling))
    published = archive.PAGES if services.config.web.publish else {}
    public = {path: archive.public(page) for path, page in published.items()}
    app[guard.PUBLIC_HANDLERS] = set[object](public.values())
    # Under a path of another site, a reverse proxy may or may not strip that path.
    for base in dict.fromkeys(("", base_path(services.config))):
        app.add_routes([web.get(f"{base}/healthz", _health), web.get(f"{base}/metrics", _metrics)])
        app.router.add_get(base + "/static/{name}", rendering.static_file)
        app.add_routes(web.route(each.method, base + each.path, guard.authenticated(each)) for each in ROUTES)
        app.add_routes(web.get(base + path, handler) for path, handler in public.items())
    return app


@asynccontextmanager
async def serving(services: Services) -> AsyncIterator[None]:
    address = services.config.web.listen
    # No access log: addresses hold login tokens and search words.
    runner = web.AppRunner(make_app(services), access_log=None, shutdown_timeout=2)
    await runner.setup()
    with suppress(Unavailable):
        await services.read(services.search_index.load_large_rooms)
    # What is loaded by now stays for good, and walking it all would pause every tenth page or so.
    gc.freeze()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
            raise UnbraidError(f"Cannot listen on {address}: {cause}. Change web.listen.") from None
        yield
    finally:
        await runner.cleanup()


async def _expiring_cache(app: web.Application) -> AsyncIterator[None]:
    async def expire() -> None:
        while True:
            await asyncio.sleep(CACHED_SECONDS)
            app[VIEW_CACHE].expire()

    task = asyncio.create_task(expire())
    yield
    task.cancel()


async def _health(request: web.Request) -> web.Response:
    """Names the parts that fail. The log has the causes, which may name hosts and paths."""
    services = request.app[SERVICES]
    failing = set(services.problems)
    try:
        await services.read(accounts.every)
    except Unavailable as error:
        log.warning("The health check fails. %s", error)
        failing.add("database")
    body = {"status": "failing", "parts": sorted(failing)} if failing else {"status": "ok"}
    return web.json_response(body, status=503 if failing else 200)


async def _metrics(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    services.metrics.windows.set(len(services.threaders))
    body = generate_latest(services.metrics.registry)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
