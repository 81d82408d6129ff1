"""The `lookalike` command."""

import gc
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

import app.cli
from app.logs import configure_logging, plain
from features.compiling import listeners

cli = typer.Typer(
    help="Search by image, in the categories that you teach it.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
FIRST_IN_HELP = ("serve", "ingest", "search")
subjects = [module.name for module in iter_modules(app.cli.__path__) if module.name != "main"]
for subject in dict.fromkeys([*FIRST_IN_HELP, *subjects]):
    if commands := getattr(import_module(f"app.cli.{subject}"), "commands", None):
        cli.add_typer(commands)


def _precompile() -> None:
    from app.precompile import compile_in_background

    compile_in_background()


def main() -> None:
    # Imports and scans make many objects and hardly any garbage. The first search for it can wait
    # until the imports are over.
    gc.set_threshold(500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    # We run a thread for each core already, and BLAS's own would double the cost of a picture.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_logging("WARNING")
    listeners.append(_precompile)
    try:
        status = cli(sys.argv[1:] or ["--help"], standalone_mode=False)
    except typer.TyperException as error:
        print(f"Error: {plain(error.format_message())} (see --help)", file=sys.stderr)
        status = error.exit_code
    except Exception as error:
        from app.failures import explain

        if (known := explain(error)) is None:
            raise
        status = f"Error: {plain(known[1])}"
    gc.freeze()  # or leaving takes a last look at each of them
    sys.exit(status)
