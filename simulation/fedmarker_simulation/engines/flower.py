"""Every site in a process of its own, behind a real SuperLink on loopback."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from fedmarker.federation.transport import Transport
from fedmarker_client.flower.keys import NodeKey
from fedmarker_server.flower.processes import process_group
from fedmarker_server.flower.run import open_run
from fedmarker_server.flower.superlink import START_DEADLINE_S, start_superlink
from fedmarker_server.flower.transport import FlowerTransport

SITE_MODULE = "fedmarker_simulation.engines.flower_site"


@contextmanager
def flower_engine(
    homes: Mapping[str, Path], *, node: str = "fedmarker_client.node:Node"
) -> Iterator[Transport]:
    """Each site's process builds the class `node` from its home, and answers with its `handle`."""
    with process_group() as group, start_superlink(group) as link:
        keys, agents = {}, []
        for number, (site, home) in enumerate(homes.items()):
            key_file = group.folder / f"site-{number}.key"
            keys[site] = NodeKey.create(key_file)
            arguments = ("-m", SITE_MODULE, node, str(home), link.url, link.authority, key_file)
            agents.append(group.start(f"Site {site}", arguments, {}))
        link.wait_until_ready()
        nodes = {site: link.register(key.public) for site, key in keys.items()}
        for agent in agents:
            assert agent.process.stdin is not None
            with suppress(BrokenPipeError):  # the wait below names a site that has stopped
                agent.process.stdin.write(b"registered\n")
        with open_run(link) as run:
            transport = FlowerTransport(run, nodes, group.check)
            transport.wait_for_sites(START_DEADLINE_S)
            yield transport
