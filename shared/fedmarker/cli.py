"""The `fedmarker` command.

Each package offers its sub-commands as entry points, so nothing imports upward. A command's module
imports its machinery inside the function, which keeps `--help` instant.
"""

import io
import signal
import sys
from importlib.metadata import distribution

import typer

from fedmarker.errors import FedmarkerError


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Train and validate imaging biomarkers across hospitals. For research use only.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # local variables may hold patients' data
    )
    for entry in distribution("fedmarker").entry_points.select(group="fedmarker.commands"):
        command = entry.load()
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=entry.name)
        else:
            app.command(entry.name)(command)
    return app


def main() -> None:
    # A service manager's stop then runs the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()()
    except FedmarkerError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        sys.exit(
            f"Error: {error.strerror or error}{where}. "
            "Check the path, its permissions and the free disk space, then run the command again."
        )
