"""The arguments of `nncheck check`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from nncheck.cli.options import Commands, add_report_options
from nncheck.commands.output import deliver, print_diff
from nncheck.commands.settings import Settings, UsageError, load_settings
from nncheck.findings.text import TextWriter

if TYPE_CHECKING:
    from nncheck.commands.fix import Plan

_STANDARD_INPUT = Path("-")


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "check",
        help="find mistakes in the source, without running it",
        description="Find sizes that do not fit, layers that are never trained, false annotations "
        "and harmful in-place writes. With --compile, --export or --script, also find what torch "
        "could not convert. It reads Python files and notebooks, runs nothing, and needs no torch.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="files or folders (default: .), or - for standard input",
    )
    parser.add_argument(
        "--stdin-filename",
        type=Path,
        metavar="PATH",
        help="check standard input as if it were the text of this file",
    )
    add_report_options(parser)
    parser.add_argument(
        "--exclude",
        action="append",
        metavar="PATTERN",
        help="leave out the files that match this pattern, written as in .gitignore",
    )
    parser.add_argument("--fix", action="store_true", help="apply the safe fixes")
    parser.add_argument(
        "--diff", action="store_true", help="print the fixes as a patch, and change nothing"
    )
    for flag, text in (
        (
            "--unsafe-fixes",
            "include fixes that may change what the code does, or whether it scripts",
        ),
        ("--force-exclude", "apply --exclude even to files that are named on the command line"),
        ("--cache", "keep results in .nncheck_cache (default: yes)"),
    ):
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands import check, fix

    settings = load_settings(vars(options))
    if options.stdin_filename or _STANDARD_INPUT in options.paths:
        return _handle_standard_input(options, settings)
    if options.diff:
        return _print_diff(fix.plan_fixes(options.paths, settings))
    if settings.baseline is not None or options.update_baseline:
        from nncheck.commands import gate  # slow to load

        gate.require_baseline(settings, update=options.update_baseline)
    checked = (fix.fix if options.fix else check.check)(options.paths, settings)
    check.hold_to_baseline(checked, settings, update=options.update_baseline)
    fix.mention_fixes(checked)
    return deliver(checked.report, settings)


def _handle_standard_input(options: argparse.Namespace, settings: Settings) -> int:
    from nncheck.commands import standard_input

    if set(options.paths) - {_STANDARD_INPUT}:
        raise UsageError("standard input cannot be checked together with other paths")
    if options.update_baseline:
        raise UsageError("--update-baseline needs the files themselves, and not standard input")
    given = standard_input.Given(options.stdin_filename, settings)
    if options.diff:
        return _print_diff(given.plan())
    return given.fix() if options.fix else given.check()


def _print_diff(plan: "Plan") -> int:
    from nncheck.commands import fix

    for old, new in plan.changes:
        print_diff(old, new.text)
    report = plan.rest.report
    if plan.changes:
        report.remarks.append(f"the patch makes {plan}; the counts below are of what would remain")
    fix.mention_fixes(plan.rest)
    print(*TextWriter(colour=False).ending(report), sep="\n", file=sys.stderr)
    return report.exit_code if report.errors else int(bool(plan.changes))
