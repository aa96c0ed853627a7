"""The process of one simulated site."""

import sys
from pathlib import Path
from pkgutil import resolve_name


def main(node: str, home: str, url: str, authority: str, key_file: str) -> None:
    # Workers that the site spawns import this module again, and have no use for Flower.
    from fedmarker.errors import FedmarkerError
    from fedmarker.flower.channel import connect
    from fedmarker_client.flower.agent import client_app, serve
    from fedmarker_client.flower.keys import NodeKey

    try:
        app = client_app(resolve_name(node)(Path(home)).handle)
        sys.stdin.readline()  # the engine has registered this site's key
        with connect(url, Path(authority)) as client:
            serve(client, NodeKey(Path(key_file)), app)
    except FedmarkerError as error:
        sys.exit(" ".join(str(error).splitlines()))  # the engine reports the log's last line


if __name__ == "__main__":
    main(*sys.argv[1:])
