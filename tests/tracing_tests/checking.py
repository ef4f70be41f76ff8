"""Asks `nncheck check` what `oracle.py` asks torch."""

from nncheck.facts.tracing.rows import TARGETS
from tests.tracing_tests.oracle import source

_OUTCOMES = {
    "export-compile": "refused",
    "export-mismatch": "frozen",
    "export-size": "fixed",
    "compile-break": "refused",
    "compile-split": "splits",
    "compile-recompile": "recompiles",
}


def checked(project, snippets):
    """For each snippet, its worst outcome under export and under compile."""
    for number, snippet in enumerate(snippets):
        project.write(f"{number}.py", source(snippet))
    report = project.report("check", "--export", "--compile", "--select=export,compile")
    assert report["errors"] == report["unchecked"] == []
    found = [{target: set() for target in TARGETS} for _ in snippets]
    for finding in report["findings"]:
        number, code = int(finding["path"].removesuffix(".py")), finding["code"]
        if snippets[number].is_dynamic or "size of an input" not in finding["message"]:
            found[number][code.partition("-")[0]].add(_OUTCOMES[code])
    return [tuple(map(_worst, outcomes.values())) for outcomes in found]


def _worst(outcomes):
    return "refused" if "refused" in outcomes else min(outcomes, default="fine")
