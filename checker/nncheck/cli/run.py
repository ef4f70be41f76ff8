"""The arguments of `nncheck run`."""

import argparse

from nncheck.cli.options import Commands, add_report_options, comma_separated
from nncheck.commands.output import deliver
from nncheck.commands.settings import UsageError, load_settings


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "run",
        help="run a program, and find mistakes in the calls of its modules",
        description="Run a program, and compare its modules' annotations with the values that "
        "they really get and return. With --compile, --export or --script, the calls are then "
        "replayed on converted copies of the modules. Put nncheck's options before the program.",
        usage="%(prog)s [options] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        allow_abbrev=False,
    )
    add_report_options(parser)
    parser.add_argument(
        "--compile-backend",
        metavar="NAME",
        help="the backend for --compile, such as inductor (default: aot_eager)",
    )
    parser.add_argument(
        "--thorough",
        action=argparse.BooleanOptionalAction,
        help="replay every module and layer, even those that run the same code as another",
    )
    add_program_options(parser)
    parser.set_defaults(handler=_handle)


def add_program_options(parser: argparse.ArgumentParser) -> None:
    """The flags of each command that runs the user's program, and the program itself."""
    parser.add_argument(
        "--include",
        action="extend",
        type=comma_separated,
        metavar="PACKAGE",
        help="also observe the modules of this installed package",
    )
    parser.add_argument(
        "--replay-timeout",
        type=int,
        metavar="SECONDS",
        help="report a replay as hung after this long (default: 300)",
    )
    parser.add_argument(
        "--replay-megabytes",
        type=int,
        metavar="SIZE",
        help="do not replay a module or a call that is larger than this (default: 2048)",
    )
    parser.add_argument(
        "-m",
        dest="module",
        nargs=argparse.REMAINDER,
        help="run a Python module, as in `python -m pytest`",
    )
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, help="a Python script and its arguments"
    )


def program_of(options: argparse.Namespace) -> list[str]:
    """The arguments that make Python run the user's program."""
    if options.module:
        return ["-m", *options.module, *options.program]
    program: list[str] = options.program[options.program[:1] == ["--"] :]
    if not program:
        raise UsageError("name a script to run, or a module after -m")
    return program


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands.run import run

    settings = load_settings(vars(options))
    return deliver(run(program_of(options), settings, update=options.update_baseline), settings)
