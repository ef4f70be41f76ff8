"""Check one module on one call, from a test."""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

from nncheck.commands.gate import Command, gate
from nncheck.commands.ipython.places import as_written, with_places
from nncheck.commands.observation import planned
from nncheck.commands.settings import load_settings
from nncheck.commands.verdict import verdict
from nncheck.facts.runtime import FRAMEWORKS
from nncheck.findings import Report, family_of, render
from nncheck.runtime.scope import home_of
from nncheck.runtime.session import Session


class VerificationError(AssertionError):
    """A module has findings, or could not be checked. The message is the report."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        return "\n" + render(self.report, "text").rstrip()


@dataclass(frozen=True, kw_only=True)
class Verifier:
    """`verify` with settings of its own. Those left out come from `[tool.nncheck]`."""

    script: bool | None = None
    export: bool | None = None
    compile: bool | None = None
    compile_backend: str | None = None
    thorough: bool | None = None
    select: tuple[str, ...] | None = None
    ignore: tuple[str, ...] | None = None
    include: tuple[str, ...] | None = None

    def __call__(self, module: Any, /, *args: object, **kwargs: object) -> Any:
        """Call `module`, check it and its submodules, and return the result.

        Any: the module may be torch's or nnref's, and neither has to be installed.
        """
        __tracebackhide__ = True
        loaded = filter(None, map(sys.modules.get, FRAMEWORKS))
        framework = next((each for each in loaded if isinstance(module, each.nn.Module)), None)
        if framework is None:
            raise TypeError(f"verify takes an nn.Module, not {type(module).__name__}")
        module = module._modules.get("_orig_mod", module)  # what `torch.compile` has wrapped
        settings = load_settings(vars(self))
        # The caller has named this module, so its own file counts wherever it is installed.
        own = home_of(type(module)).get("__name__", type(module).__module__)
        is_container = own.startswith(f"{framework.__name__}.nn.modules.container")
        with planned(settings) as plan:
            session = Session(
                plan if is_container else replace(plan, packages=(*plan.packages, own))
            )
            try:
                session.watch_instance(framework, module)
                result = module(*args, **kwargs)
            except BaseException as error:
                session.explain(error)
                session.finish(replay=False)
                _add_findings(error, with_places(verdict(plan, settings).report, as_written))
                raise
            session.finish()
            outcome = verdict(plan, settings)
        report = outcome.report
        gate(report, settings, outcome.sight(Command("verify"), complete=False), update=False)
        report = with_places(report, as_written)
        if report.exit_code:
            raise VerificationError(report)
        for item in report.unchecked:
            warnings.warn(f"nncheck did not check {item.subject}: {item.reason}", stacklevel=2)
        return result


def _add_findings(error: BaseException, report: Report) -> None:
    """The error stays the module's own, since the test may expect it."""
    if findings := [each for each in report.findings if family_of(each.code) == "shape"]:
        error.add_note(render(Report(findings), "text").rpartition("\n\n")[0])


verify = Verifier()
