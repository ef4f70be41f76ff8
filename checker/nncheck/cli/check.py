"""The arguments of `nncheck check`."""

import argparse
import sys
from pathlib import Path

from nncheck.cli.options import Commands, add_report_options
from nncheck.commands.output import deliver
from nncheck.commands.settings import Settings, load_settings
from nncheck.findings.text import TextWriter


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "check",
        help="find wrong annotations and TorchScript failures from source",
        description="Find wrong annotations and TorchScript failures from source, "
        "without running it and without torch.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files or folders (default: .)"
    )
    add_report_options(parser)
    parser.add_argument(
        "--exclude",
        action="append",
        metavar="PATTERN",
        help="leave out the files that match this pattern, written as in .gitignore",
    )
    parser.add_argument("--fix", action="store_true", help="apply the safe fixes")
    parser.add_argument("--diff", action="store_true", help="print the fixes, and change nothing")
    for flag, text in (
        (
            "--unsafe-fixes",
            "include fixes that may change what the code does, or whether it scripts",
        ),
        ("--cache", "keep results in .nncheck_cache (default: yes)"),
    ):
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands import check, fix

    settings = load_settings(vars(options))
    if options.diff:
        return _print_diff(options.paths, settings)
    checked = (fix.fix if options.fix else check.check)(options.paths, settings)
    fix.mention_fixes(checked)
    return deliver(checked.report, settings)


def _print_diff(paths: list[Path], settings: Settings) -> int:
    """The patch has each file's own encoding and line ends, so that it applies."""
    from nncheck.commands.fix import plan_fixes
    from nncheck.source.editing import unified_diff

    plan = plan_fixes(paths, settings)
    sys.stdout.flush()
    for old, new in plan.changes:
        sys.stdout.buffer.write(
            unified_diff(old, new.text).encode(old.encoding.removesuffix("-sig"))
        )
    report = plan.rest.report
    report.remarks.append(f"files to change: {len(plan.changes)}; what would then remain follows")
    print(*TextWriter(colour=False).ending(report), sep="\n", file=sys.stderr)
    return max(report.exit_code, int(bool(plan.changes)))
