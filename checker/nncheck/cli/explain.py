"""The arguments of `nncheck explain`."""

import argparse

from nncheck.cli.options import Commands
from nncheck.commands.settings import require_known
from nncheck.findings import known_codes, page, summary


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "explain",
        help="show the page of a code, or list the codes",
        description="Show what a code means, with a bad and a good example.",
    )
    parser.add_argument("code", nargs="?", metavar="CODE", help="left out, all codes are listed")
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    if options.code is not None:
        require_known(options.code, known_codes(), "code")
        print(page(options.code), end="")
        return 0
    width = max(map(len, known_codes()))
    for code in known_codes():
        print(f"{code:{width}}  {summary(code)}")
    return 0
