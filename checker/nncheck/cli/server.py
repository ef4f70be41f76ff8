"""The arguments of `nncheck server`."""

import argparse

from nncheck.cli.options import Commands


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "server",
        help="show findings and sizes in an editor",
        description="Speak the Language Server Protocol on standard input and output. An editor "
        "starts it, and gets the findings of `check`, their fixes, and the sizes of tensors.",
        allow_abbrev=False,
    )
    parser.add_argument("--stdio", action="store_true", help="has no effect; some editors pass it")
    parser.set_defaults(handler=_handle)


def _handle(_: argparse.Namespace) -> int:
    from nncheck.commands.server import serve

    serve()
