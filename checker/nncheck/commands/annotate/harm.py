"""Compare two replays of one recording, and say what got worse in the second."""

from collections.abc import Iterator
from dataclasses import dataclass

from nncheck.runtime.drafts import Replay
from nncheck.runtime.journal import Fact, ModuleName


@dataclass(frozen=True, slots=True)
class Harm:
    """If it is `only_a_result`, the module works as before, but its callers may not."""

    module: ModuleName
    what: str
    only_a_result: bool = False

    @property
    def reason(self) -> str:
        return f"with it, `{self.module.symbol}` {self.what}"


def harms(before: Replay, after: Replay) -> Iterator[Harm]:
    """A fault in a module that already had one is no harm: an edit may have mended the first."""
    for module in sorted({fact.module for fact in before.facts}):
        then = {fact for fact in before.facts if fact.module == module}
        # A flag may be different when a child is called, and so replayed apart, than at the start.
        now = {fact for fact in after.facts if fact.module == module} or {
            fact for fact in after.facts if fact.module.place == module.place
        }
        verdicts, later = _values(then, "script"), _values(now, "script")
        if _results(then) and not _results(now):
            yield Harm(module, "no longer compiles")
        elif "yes" in verdicts and ("yes" not in later or "no" in later - verdicts):
            yield Harm(module, "no longer works once scripted")
        elif _results(then) and _results(now) - _results(then):
            what = "is compiled to return another type, which can break scripted callers"
            yield Harm(module, what, only_a_result=True)


def _values(facts: set[Fact], aspect: str) -> set[str]:
    return {fact.value for fact in facts if fact.aspect == aspect}


def _results(facts: set[Fact]) -> set[str]:
    return {schema.rpartition(" -> ")[2] for schema in _values(facts, "schema")}
