"""The arguments of `nncheck shapes`."""

import argparse
import sys
from pathlib import Path

from nncheck.cli.options import Commands
from nncheck.commands.settings import load_settings
from nncheck.source.cache import Cache


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "shapes",
        help="show each layer of a model with its input and output sizes",
        description="Show each layer of a model with its input and output sizes and its number of "
        "parameters, from source. It runs nothing, and prints ? for what it does not know.",
        allow_abbrev=False,
    )
    parser.add_argument("path", type=Path, metavar="PATH", help="the file of the model")
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="a class, a function that builds the model, a variable that holds it, or a call such "
        "as 'Net(width=8)' (default: the one class that no other in the file uses)",
    )
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="SIZES",
        help="the sizes of an argument of forward, such as 2,3,224,224 or batch,128:int64; "
        "repeat it for each argument",
    )
    parser.add_argument(
        "--format",
        choices=("text", "json"),
        default="text",
        help="the form of the report (default: text)",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="write to this file")
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands.shapes import shapes_in

    settings = load_settings({})
    cache = Cache(settings.root / ".nncheck_cache" if settings.cache else None)
    found = shapes_in(options.path, options.model, options.input, settings, cache)
    text = found.as_json() if options.format == "json" else found.as_text()
    if options.output is None:
        sys.stdout.write(text)
    else:
        options.output.write_text(text, encoding="utf-8")
    return int(bool(found.problems))
