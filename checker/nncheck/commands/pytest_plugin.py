"""`pytest --nncheck`. pytest always loads this file, so it imports the rest only when asked to."""

from importlib.metadata import version

import pytest

from nncheck.facts.converters import CONVERTERS
from nncheck.facts.floors import refusal


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("nncheck", "find mistakes in the PyTorch modules that tests call")
    group.addoption(
        "--nncheck",
        action="store_true",
        help="check the modules that tests call; each option below implies it",
    )
    for name, text in CONVERTERS.items():
        group.addoption(
            f"--nncheck-{name}",
            action="store_true",
            default=None,
            help=f"also check every module against {text}",
        )
    group.addoption(
        "--nncheck-thorough",
        action="store_true",
        default=None,
        help="replay every module and layer, even those that run the same code as another",
    )
    for name, metavar, text in (
        ("include", "PACKAGE", "also observe the modules of this installed package"),
        ("select", "CODES", "report only these codes or families of codes"),
        ("ignore", "CODES", "do not report these codes or families of codes"),
    ):
        group.addoption(
            f"--nncheck-{name}",
            action="extend",
            type=lambda value: value.replace(",", " ").split(),
            metavar=metavar,
            help=text,
        )
    group.addoption(
        "--nncheck-compile-backend", metavar="NAME", help="the backend for --nncheck-compile"
    )
    group.addoption(
        "--nncheck-baseline",
        metavar="FILE",
        help="accept what this file records, and report what is new",
    )
    group.addoption(
        "--nncheck-update-baseline",
        action="store_true",
        help="record the current findings in the baseline, so that they pass from now on",
    )
    group.addoption(
        "--nncheck-format",
        metavar="FORMAT",
        help="text (the default), concise, json, github or sarif",
    )
    group.addoption("--nncheck-output", metavar="FILE", help="write the report to this file")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: "pytest.Config") -> None:
    """Start before any conftest.py builds a module."""
    options = vars(early_config.known_args_namespace)
    flags = {k.removeprefix("nncheck_"): v for k, v in options.items() if k.startswith("nncheck_")}
    if options.get("nncheck") or any(flags.values()):
        for name in ("pytest", "pluggy", "libcst"):
            if reason := refusal(name, version(name)):
                raise pytest.UsageError(reason)
        from nncheck.commands.pytest_run import ObservedTests

        early_config.pluginmanager.register(ObservedTests(early_config, flags), "nncheck-observer")
