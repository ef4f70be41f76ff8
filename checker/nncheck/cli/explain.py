"""The arguments of `nncheck explain`."""

import argparse

from nncheck.cli.options import Commands
from nncheck.commands.settings import UsageError, require_known
from nncheck.findings import family_of, known_codes, known_families, page, summary


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "explain",
        help="explain the code of a finding, or list the codes",
        description="Show what a code means, with a bad and a good example.",
    )
    parser.add_argument(
        "code",
        nargs="?",
        metavar="CODE",
        help="such as shape-mismatch; name a family, or nothing, for a list of codes",
    )
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    if (options.code or "").startswith("nn-"):
        raise UsageError(
            f"{options.code!r} is no code of a finding; docs/typing.md has the plugin's"
        )
    if options.code not in (None, *known_families()):
        require_known(options.code, known_codes(), "code")
        print(page(options.code), end="")
        return 0
    width = max(map(len, known_codes()))
    for code in known_codes():
        if options.code in (None, family_of(code)):
            print(f"{code:{width}}  {summary(code)}")
    return 0
