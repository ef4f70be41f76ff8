"""Compare the run on edited files with the run on the originals."""

from collections.abc import Iterator
from dataclasses import dataclass

from nncheck.commands.verdict import Verdict
from nncheck.findings import Finding, shown_path
from nncheck.runtime.journal import OVERLAID, Fact, ModuleName, Tally


@dataclass(frozen=True, slots=True)
class Harm:
    """Something got worse in the file at `path`: in a definition, a module, or nowhere known.

    It is `scripting` if hiding an annotation from TorchScript would undo it.
    """

    reason: str
    scripting: bool
    path: str = ""
    symbol: str | None = None
    module: ModuleName | None = None


def harms(before: Verdict, after: Verdict, drafted: list[str]) -> list[Harm]:
    worse = list(_worse_modules(before, after))
    known = {_identity(each) for each in before.located.values()}
    located = [
        Harm(each.message, each.code.startswith("script"), each.span.path, each.symbol)
        for each in sorted(after.located.values())
        if _identity(each) not in known
        and (each.code.startswith("annotation") or (worse and each.code.startswith("script")))
    ]
    if after.report.errors:  # as when the program scripts a module itself
        scripting = any(each.code.startswith("script") for each in after.located.values())
        failure = Harm(f"with it, {after.report.errors[0]}", scripting)
        return [*located, *worse] if scripting and (located or worse) else [failure]
    loaded = {r.place.path for r in after.records if isinstance(r, Tally) and r.kind == OVERLAID}
    unproved = "its file is loaded in a way that leaves no means to try an edit"
    unloaded = [Harm(unproved, False, shown_path(path)) for path in drafted if path not in loaded]
    return [*located, *worse, *unloaded]


def _identity(finding: Finding) -> tuple[str, ...]:
    return finding.span.path, finding.symbol, finding.code


def _worse_modules(before: Verdict, after: Verdict) -> Iterator[Harm]:
    then, now = _facts(before), _facts(after)
    for key, (module, values) in sorted(then.items()):
        aspect, later = key[-1], now.get(key, (module, set()))[1]
        what = None
        if aspect == "schema" and not later:
            what = "no longer compiled"
        elif aspect == "schema" and (results := _results(later) - _results(values)):
            what = f"was compiled to return {min(results)}, which can break scripted callers"
        elif aspect in ("script", "export") and "yes" in values:
            lost = "yes" not in later or "no" in later - values
            what = f"no longer passed under {aspect}" if lost else None
        if what:
            yield Harm(f"with it, `{module.symbol}` {what}", True, module=module)


def _results(schemas: set[str]) -> set[str]:
    return {schema.rpartition(" -> ")[2] for schema in schemas}


def _facts(outcome: Verdict) -> dict[tuple[str, str, str, str], tuple[ModuleName, set[str]]]:
    """By names and not by lines, which the edits move."""
    facts: dict[tuple[str, str, str, str], tuple[ModuleName, set[str]]] = {}
    for fact in outcome.records:
        if isinstance(fact, Fact):
            key = (fact.module.place.path, fact.module.symbol, repr(fact.module.flags), fact.aspect)
            facts.setdefault(key, (fact.module, set()))[1].add(fact.value)
    return facts
