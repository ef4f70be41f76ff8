"""The arguments of `nncheck effects`."""

import argparse
import sys
from pathlib import Path

from nncheck.cli.options import Commands
from nncheck.commands.settings import load_settings
from nncheck.findings.text import printable


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "effects",
        help="show which tensors each function changes in place, or returns a view of",
        description="Show which arguments and buffers each function changes in place, and which "
        "of them its result may share memory with. It reads the source, and runs nothing.",
        allow_abbrev=False,
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders")
    parser.add_argument(
        "--format",
        choices=("text", "json"),
        default="text",
        help="the form of the report (default: text)",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="write to this file")
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands.effects import effects

    listing = effects(options.paths, load_settings({}))
    text = listing.as_json() if options.format == "json" else listing.as_text()
    if options.output is None:
        sys.stdout.write(text)
    else:
        options.output.write_text(text, encoding="utf-8")
    for error in listing.errors:
        print(f"error: {printable(error)}", file=sys.stderr)
    return 2 if listing.errors else 0
