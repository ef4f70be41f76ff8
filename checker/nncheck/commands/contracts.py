"""Modules' contracts: as a run observed them, and against those that were recorded."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from nncheck.findings.baseline import Contract
from nncheck.runtime.journal import Fact, ModuleName, Record, SeenCall
from nncheck.runtime.privacy import HIDDEN
from nncheck.types import NEVER, Instance, TupleType, Type, as_instance, spell, widen

_TARGET_VERBS = {"script": "scripts", "export": "exports", "compile": "compiles"}


@dataclass(frozen=True, slots=True)
class Breach:
    code: str
    message: str
    hint: str


def observed_contracts(
    records: Iterable[Record], stored_path: Callable[[str], str], by: str
) -> dict[Contract, ModuleName]:
    """Classes of one name in one file share a contract, since a baseline holds no lines."""
    holds: dict[tuple[str, str, tuple[tuple[str, bool], ...]], dict[str, set[str]]] = {}
    modules: dict[object, ModuleName] = {}
    for fact in sorted(_facts(records), key=lambda fact: fact.module):
        key = (stored_path(fact.module.place.path), fact.module.symbol, fact.module.flags)
        modules.setdefault(key, fact.module)
        holds.setdefault(key, {}).setdefault(fact.aspect, set()).update(filter(None, [fact.value]))
    return {
        Contract(
            *key, tuple(sorted((k, tuple(sorted(v))) for k, v in aspects.items())), by
        ): modules[key]
        for key, aspects in holds.items()
    }


def _facts(records: Iterable[Record]) -> Iterator[Fact]:
    for record in records:
        if isinstance(record, Fact):
            yield record
        elif isinstance(record, SeenCall) and record.module and record.name == "forward":
            # A parameter that is added with a default must not make an old call look new.
            given = (
                f"{name}: {spell(seen.type)}"
                for name, seen, default in record.parameters[1:]
                if seen != default and not _is_empty(seen.type)
            )
            result = spell(widen(record.result.type))
            yield Fact(record.module, f"forward({', '.join(given)})", result)


def _is_empty(type_: Type) -> bool:
    """As `*args` and `**kwargs` are when a call has no use for them."""
    return isinstance(type_, Instance | TupleType) and NEVER in as_instance(type_).arguments


def allowed(contract: Contract, recorded: Iterable[Contract]) -> dict[str, set[str]]:
    """What the recorded contracts of the same class and flags hold, together.

    A class may have gained or lost a flag. If none has the same flags, those that agree count.
    """
    same = [old for old in recorded if (old.path, old.symbol) == (contract.path, contract.symbol)]
    flags = dict(contract.flags)
    exact = [old for old in same if dict(old.flags) == flags]
    agreeing = (old for old in same if all(flags.get(name, was) == was for name, was in old.flags))
    together: dict[str, set[str]] = {}
    for old in exact or agreeing:
        for aspect, values in old.holds:
            together.setdefault(aspect, set()).update(values)
    return together


def breaches(contract: Contract, recorded: Iterable[Contract]) -> Iterator[Breach]:
    held, title = allowed(contract, recorded), f"`{contract.title}`"
    for aspect, values in contract.holds:
        new = set(values) - held.get(aspect, set(values))
        if aspect == "schema":  # format 1 has the defaults that are now hidden
            new = {each for each in new if not any(map(_pattern(each), held[aspect]))}
        before, after = (_listed(each) for each in (held.get(aspect, ()), new))
        if aspect in _TARGET_VERBS:
            if "no" in new:
                yield Breach(
                    f"baseline-{aspect}",
                    f"{title} no longer {_TARGET_VERBS[aspect]}. Before: it converted, and matched "
                    "eager. After: it does not",
                    f"The `{aspect}-` findings give the cause.",
                )
        elif aspect in ("graphs", "fixed", "dynamic"):
            yield from _traced_breaches(aspect, values, held, title)
        elif new and aspect == "schema":
            message = f"The scripted schema of {title} changed. Before: {before}. After: {after}"
            yield Breach("baseline-schema", message, "Scripted callers may no longer compile.")
        elif new and aspect == "writes":
            message = (
                f"{title} writes to more arguments. Before: {before}. After: {_listed(values)}"
            )
            yield Breach("baseline-write", message, "Callers may still need those tensors.")
        elif new and held[aspect] <= set(values):
            message = f"`{aspect}` on {title} returns {before} as before, and now also {after}"
            hint = "The code has changed, or a new test builds the module with other settings."
            yield Breach("baseline-call", message, hint)
        elif new:
            message = (
                f"The result of `{aspect}` on {title} changed. Before: {before}. After: {after}"
            )
            yield Breach("baseline-call", message, "Callers may rely on the old type.")


def _traced_breaches(
    aspect: str, values: Iterable[str], held: dict[str, set[str]], title: str
) -> Iterator[Breach]:
    if aspect == "graphs":
        counts = (int(each) for each in held.get(aspect, ()) if each.isdecimal())
        before, after = max(counts, default=None), max(map(int, values))
        if before is not None and after > before:
            message = f"{title} compiles to more graphs. Before: {before}. After: {after}"
            yield Breach("baseline-graphs", message, "The `compile-break` findings give the lines.")
    elif aspect == "fixed":
        dynamic = held.get("dynamic", set()) - held.get("fixed", set())
        if lost := dynamic.intersection(values):
            before_, after_ = (
                ", ".join(f"`{a}`" for a in sorted(s)) for s in (dynamic, dynamic - lost)
            )
            message = (
                f"Export fixes an axis of {title} that was dynamic. Dynamic before: {before_}. "
                f"After: {after_ or 'none'}"
            )
            hint = "Where the axis varies between calls, an `export-size` finding gives the line."
            yield Breach("baseline-axis", message, hint)


def _listed(values: Iterable[str]) -> str:
    return " or ".join(f"`{value}`" for value in sorted(values)) or "none"


def _pattern(schema: str) -> Callable[[str], object]:
    return re.compile(re.escape(schema).replace(HIDDEN, ".*")).fullmatch
