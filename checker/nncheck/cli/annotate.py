"""The arguments of `nncheck annotate`."""

import argparse
from pathlib import Path

from nncheck.cli.options import Commands
from nncheck.cli.run import add_program_options, program_of
from nncheck.commands.settings import UsageError, load_settings


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "annotate",
        help="write type annotations, from the source alone or from a run",
        description="Write the types of modules' methods into the source. With --static they are "
        "inferred, and no code is run. Otherwise they come from one run of a program. "
        "Code that your project scripts keeps working under TorchScript.",
        usage="%(prog)s --static [options] [PATH ...]\n"
        "       %(prog)s [options] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        allow_abbrev=False,
    )
    _add_own_options(parser)
    # Commands written for 0.2 may have it. No edit can hurt export, which reads no annotations.
    parser.add_argument("--export", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)
    add_program_options(parser)
    parser.set_defaults(handler=_handle)


def _add_own_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--static",
        action="store_true",
        help="work out the types from the source of each PATH (default: .), and run nothing",
    )
    parser.add_argument(
        "--diff", action="store_true", help="print the edits as a patch, and change nothing"
    )
    parser.add_argument(
        "--script",
        action=argparse.BooleanOptionalAction,
        help="keep every module working under TorchScript, not only those that your code scripts",
    )
    parser.add_argument(
        "--shapes",
        action="store_true",
        help="also write the dtypes and axes of tensors, as jaxtyping annotations",
    )


def _handle(options: argparse.Namespace) -> int:
    if not options.static:
        from nncheck.commands.annotate.command import annotate

        settings = load_settings(vars(options))
        return annotate(program_of(options), settings, diff=options.diff, shapes=options.shapes)
    from nncheck.commands.annotate.static.command import annotate_static

    # What follows the name of a program is the program's, but what follows a path is ours.
    parser = argparse.ArgumentParser("nncheck annotate", allow_abbrev=False, add_help=False)
    _add_own_options(parser)
    parser.add_argument("paths", nargs="*", type=Path)
    if options.module:
        raise UsageError("--static takes files and folders, not -m")
    parser.parse_intermixed_args(options.program, options)
    settings = load_settings(vars(options))
    return annotate_static(options.paths, settings, diff=options.diff, shapes=options.shapes)
