"""The arguments of `nncheck check`."""

import argparse
import sys
from pathlib import Path

from nncheck.cli.options import Commands, add_report_options
from nncheck.commands.output import deliver, print_diff
from nncheck.commands.settings import Settings, load_settings
from nncheck.findings.text import TextWriter


def add_parser(commands: Commands) -> None:
    parser = commands.add_parser(
        "check",
        help="find wrong sizes, annotations and conversions from source",
        description="Find wrong sizes, wiring and annotations, and what TorchScript, export or "
        "compile would refuse, from source: without running it and without torch.",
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
        ("--force-exclude", "apply --exclude to the files that are named too"),
        ("--cache", "keep results in .nncheck_cache (default: yes)"),
    ):
        parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
    parser.set_defaults(handler=_handle)


def _handle(options: argparse.Namespace) -> int:
    from nncheck.commands import check, fix

    settings = load_settings(vars(options))
    if options.diff:
        return _print_diff(options.paths, settings)
    if is_gated := settings.baseline is not None or options.update_baseline:
        from nncheck.commands import gate  # slow to load

        gate.require_baseline(settings, update=options.update_baseline)
    checked = (fix.fix if options.fix else check.check)(options.paths, settings)
    if is_gated:
        sight = gate.Sight(gate.Command.of("check", settings), files=checked.files)
        gate.gate(checked.report, settings, sight, update=options.update_baseline)
    fix.mention_fixes(checked)
    return deliver(checked.report, settings)


def _print_diff(paths: list[Path], settings: Settings) -> int:
    from nncheck.commands import fix

    plan = fix.plan_fixes(paths, settings)
    for old, new in plan.changes:
        print_diff(old, new.text)
    report = plan.rest.report
    if plan.changes:
        report.remarks.append(f"the patch makes {plan}; the counts below are of what would remain")
    fix.mention_fixes(plan.rest)
    print(*TextWriter(colour=False).ending(report), sep="\n", file=sys.stderr)
    return report.exit_code if report.errors else int(bool(plan.changes))
