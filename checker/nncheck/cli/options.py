"""What the commands' parsers share."""

import argparse
from typing import TypeAlias

from nncheck.facts.converters import CONVERTERS
from nncheck.findings import FORMATS

# argparse has no public name for what `add_subparsers` returns.
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def comma_separated(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_report_options(parser: argparse.ArgumentParser) -> None:
    """The flags of each command that reports findings. Left out, they take the settings' values."""
    for name, title in CONVERTERS.items():
        text = f"check every module against {title}, not only those that your code passes to it"
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help=text)
    for flag, effect in (("--select", "report only"), ("--ignore", "do not report")):
        parser.add_argument(
            flag,
            action="extend",
            type=comma_separated,
            metavar="CODES",
            help=f"{effect} these codes or families of codes, such as shape,compile-break",
        )
    parser.add_argument(
        "--baseline", metavar="FILE", help="accept what this file records, and report what is new"
    )
    parser.add_argument(
        "--update-baseline",
        action="store_true",
        help="record the current findings in the baseline, so that they pass from now on",
    )
    parser.add_argument("--format", choices=FORMATS, help="the form of the report (default: text)")
    parser.add_argument("--output", metavar="FILE", help="write the report to this file")
