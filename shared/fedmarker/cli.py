"""The `fedmarker` command.

Each package offers its sub-commands as entry points, so nothing imports upward. A command's module
imports its machinery inside the function, which keeps `--help` instant.
"""

import io
import signal
import sys
import threading
from _thread import interrupt_main
from importlib.metadata import distribution

import typer
import typer.core

from fedmarker.errors import FedmarkerError


def build_app() -> typer.Typer:
    # Boxes and colours double the time of `--help`. `rich_markup_mode=None` still loads them.
    typer.core.HAS_RICH = False
    app = typer.Typer(
        help="Train and validate imaging biomarkers across hospitals. For research use only.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # local variables may hold patients' data
    )
    for entry in distribution("fedmarker").entry_points.select(group="fedmarker.commands"):
        command = entry.load()
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.short_help = each.callback.__doc__  # or else the list cuts it short
            app.add_typer(command, name=entry.name)
        else:
            app.command(entry.name, short_help=command.__doc__)(command)
    return app


def main() -> None:
    # A service manager's stop then runs the same clean-up as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _repeat_lost_interrupt
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()()
    except BaseException as error:
        if _interrupted(error):
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C waits for no thread
            without = " without --restart" if "--restart" in sys.argv else ""
            print(f"\nStopped. To resume, run the same command{without}.", file=sys.stderr)
            sys.exit(128 + signal.SIGINT)
        if isinstance(error, FedmarkerError):
            sys.exit(f"Error: {error}")
        if isinstance(error, OSError):
            from fedmarker.files import file_fault

            sys.exit(f"Error: {file_fault(error)}")
        raise


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer, of which drawing figures runs many."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, interrupt_main, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def _interrupted(error: BaseException | None) -> bool:
    """Typer turns Ctrl-C into an exit, and a library that is being imported into its own error."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _interrupted(error.__context__)
    )
