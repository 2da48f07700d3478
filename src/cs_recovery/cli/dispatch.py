"""Runs a command whose subcommands are modules with `add_arguments(parser)` and `run(arguments)`.

A subcommand imports NumPy and everything heavier inside `run`, so that --help answers at once.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType

from cs_recovery.extras import explain_missing


def dispatch(
    program: str, summary: str, commands: Mapping[str, ModuleType], argv: Sequence[str] | None
) -> int:
    parser = argparse.ArgumentParser(prog=program, description=summary)
    subparsers = parser.add_subparsers(dest="subcommand", required=True, metavar="COMMAND")
    for name, module in commands.items():
        description = module.__doc__ or ""
        module.add_arguments(
            subparsers.add_parser(name, help=description.splitlines()[0], description=description)
        )
    arguments = parser.parse_args(argv)
    atexit.register(gc.freeze)  # Collecting numba's objects at exit takes a sixth of a short run.
    try:
        return commands[arguments.subcommand].run(arguments) or 0
    except ModuleNotFoundError as error:
        print(f"{program}: {explain_missing(error)}", file=sys.stderr)
    except (ValueError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 2
