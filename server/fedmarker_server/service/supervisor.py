"""`coordinator start`: the gateway, and a SuperLink behind it that is restarted if it dies."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import aiohttp
import uvloop
from aiohttp import web

from fedmarker.daemon import announce, serve_metrics
from fedmarker.errors import FedmarkerError
from fedmarker.flower.channel import KEEP_ALIVE_S
from fedmarker_server.flower.processes import process_group
from fedmarker_server.flower.superlink import HOST, start_plain_superlink
from fedmarker_server.service.gateway import Gateway
from fedmarker_server.service.home import CoordinatorHome
from fedmarker_server.service.identity import address, server_context
from fedmarker_server.service.live import Service, service_notice
from fedmarker_server.service.metrics import DEFAULT_PORT, Metrics
from fedmarker_server.service.roster import Roster
from fedmarker_server.service.upstream import Upstream

TICK_S = 0.1
IDLE_CONNECTION_S = 15
RESTART_PAUSE_S = 0.5
BUFFER_BYTES = 1 << 20


def run_service(home: CoordinatorHome, *, bind: str | None, metrics: str | None) -> None:
    """Returns on SIGTERM or Ctrl-C."""
    home.settings()
    supervisor = Supervisor(home)
    running = "`fedmarker coordinator start` is running in this folder already."
    with supervisor.notice.hold(running), suppress(asyncio.CancelledError):
        serve_metrics(supervisor.gateway.metrics.registry, metrics, DEFAULT_PORT)
        uvloop.run(supervisor.run(bind))


class Supervisor:
    def __init__(self, home: CoordinatorHome) -> None:
        self._home = home
        self._online: set[str] = set()
        self.notice = service_notice(home)
        self.gateway = Gateway(Roster(home), Metrics())

    async def run(self, bind: str | None) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, task.cancel)
        tallies, _ = await loop.create_datagram_endpoint(lambda: self.gateway.metrics, (HOST, 0))
        self._tally_port = tallies.get_extra_info("sockname")[1]
        pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S)
        with closing(tallies):
            async with (
                aiohttp.ClientSession(connector=pool, read_bufsize=BUFFER_BYTES) as client,
                self._listening(bind),
            ):
                while True:
                    await self._keep_superlink(client)
                    await asyncio.sleep(RESTART_PAUSE_S)

    @asynccontextmanager
    async def _listening(self, bind: str | None) -> AsyncIterator[None]:
        settings = self._home.settings()
        context = server_context(self._home, settings)
        # A stranger's broken HTTP would be logged with its text, and headers are credentials.
        logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
        server = web.Server(
            self.gateway.handle,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=IDLE_CONNECTION_S,
            read_bufsize=BUFFER_BYTES,
        )
        runner = web.ServerRunner(server, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, bind, settings.port, ssl_context=context).start()
        except OSError as error:
            raise FedmarkerError(
                f"Cannot listen on port {settings.port} of {bind or 'this machine'} "
                f"({error.strerror}). Stop the program that uses it, or check --bind. "
                "Ports below 1024 need privileges."
            ) from error
        announce(f"Listening for sites at {address(self._home, settings).url}.")
        try:
            yield
        finally:
            await runner.cleanup()

    async def _keep_superlink(self, client: aiohttp.ClientSession) -> None:
        """Returns when this SuperLink has stopped."""
        self._publish()
        with process_group() as group, start_plain_superlink(group) as link:
            try:
                await asyncio.to_thread(link.wait_until_ready)
            except FedmarkerError as error:
                announce(f"{error} Trying again.")
                return
            self.gateway.upstream = Upstream(link.url, client)
            announce("Ready for studies.")
            while link.child.process.poll() is None:
                self._publish()
                await asyncio.sleep(TICK_S)
            self.gateway.upstream = None
            announce(f"Flower's SuperLink ended with status {link.child.process.returncode}.")
            self._publish()

    def _publish(self) -> None:
        upstream, members = self.gateway.upstream, self.gateway.roster.members()
        keys = {site: m.key for site, m in members.items() if m.key and m.state == "enrolled"}
        sites = {s: p for s, key in keys.items() if upstream and (p := upstream.presence(key))}
        url = upstream.url if upstream else None
        self.notice.post(Service(superlink=url, tally_port=self._tally_port, sites=sites))
        online = {site for site, presence in sites.items() if presence.online}
        self.gateway.metrics.show_sites({site: site in online for site in keys})
        for site in sorted(online ^ self._online):
            announce(f"Site {site} is {'online' if site in online else 'offline'}.")
        self._online = online


def _is_our_fault(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, aiohttp.http.HttpProcessingError)
