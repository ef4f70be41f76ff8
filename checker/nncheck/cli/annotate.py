"""The arguments of `nncheck annotate`."""

import argparse

from nncheck.cli.options import Commands
from nncheck.cli.run import add_program_options, program_of
from nncheck.commands.settings import load_settings


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "annotate",
        help="write the types that a program shows into its source, without breaking scripting",
        description="Run a program once, and write the types of its modules' calls into the "
        "source. In code that is scripted, the edits are first tried on the recorded calls.",
        usage="%(prog)s [options] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        allow_abbrev=False,
    )
    parser.add_argument("--diff", action="store_true", help="print the edits, and change nothing")
    parser.add_argument(
        "--script",
        action=argparse.BooleanOptionalAction,
        help="protect TorchScript in every module, not only in those that the project scripts",
    )
    parser.add_argument(
        "--shapes",
        action="store_true",
        help="also write the dtypes and axes of tensors, as jaxtyping annotations",
    )
    # Commands written for 0.2 may have it. No edit can hurt export, which reads no annotations.
    parser.add_argument("--export", action=argparse.BooleanOptionalAction, help=argparse.SUPPRESS)
    add_program_options(parser)
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands.annotate import annotate

    return annotate(
        program_of(options), load_settings(vars(options)), diff=options.diff, shapes=options.shapes
    )
