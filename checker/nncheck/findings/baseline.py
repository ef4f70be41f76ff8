"""The baseline file: known findings, and the contracts of modules. docs/ci.md gives the format."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

VERSION = 2


class BaselineError(Exception):
    """The text is not a baseline that this release can read."""


@dataclass(frozen=True, order=True, slots=True)
class Known:
    """A finding without its line. `by` is the command that recorded it.

    `seen` has the wrong types that it allows. Format 1 recorded none, and allows any.
    """

    path: str
    symbol: str
    code: str
    message: str
    by: str
    seen: tuple[str, ...] = ()


@dataclass(frozen=True, order=True, slots=True)
class Contract:
    """What the modules of one class with these flags were seen to do.

    `holds` has, for each aspect, all values that were seen. An aspect is a call, with the types of
    its results; a target, with "yes" or "no"; "schema"; "writes"; "graphs", with their number; or
    "dynamic" and "fixed", with the axes that export left so.
    """

    path: str
    symbol: str
    flags: tuple[tuple[str, bool], ...]
    holds: tuple[tuple[str, tuple[str, ...]], ...]
    by: str

    @property
    def title(self) -> str:
        return f"{self.symbol}({', '.join(f'{name}={value}' for name, value in self.flags)})"


_Entry = TypeVar("_Entry", Known, Contract)


@dataclass(slots=True)
class Baseline:
    findings: list[Known] = field(default_factory=list)
    contracts: list[Contract] = field(default_factory=list)

    def as_text(self) -> str:
        findings = [
            {name: getattr(known, name) for name in _keys(Known)}
            | ({"seen": known.seen} if known.seen else {})
            for known in sorted(self.findings)
        ]
        contracts = [
            {
                "path": c.path,
                "symbol": c.symbol,
                "flags": dict(c.flags),
                "holds": dict(c.holds),
                "by": c.by,
            }
            for c in sorted(self.contracts)
        ]
        whole = {"version": VERSION, "findings": findings, "contracts": contracts}
        return json.dumps(whole, indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_bytes(cls, data: bytes) -> "Baseline":
        try:
            whole = _expect(dict, json.loads(data))
            if (version := _expect(int, whole["version"])) > VERSION:
                raise BaselineError(f"it has format {version}, from a newer nncheck; upgrade")
            if version < 1 or whole.keys() != {"version", "findings", "contracts"}:
                raise ValueError("it has other keys or another version than a baseline")
            return cls(
                _entries("finding", whole["findings"], Known, _known),
                _entries("contract", whole["contracts"], Contract, _contract),
            )
        except KeyError as error:
            raise BaselineError(f"it is damaged: {error} is missing") from error
        except (ValueError, TypeError, RecursionError) as error:
            raise BaselineError(f"it is damaged: {error}") from error


def _entries(
    noun: str, stored: object, cls: type[_Entry], build: Callable[[dict[str, object]], _Entry]
) -> list[_Entry]:
    entries = []
    for number, entry in enumerate(_expect(list, stored), 1):
        try:
            if not set(_keys(cls)) <= _expect(dict, entry).keys() <= set(cls.__match_args__):
                raise TypeError(f"its keys must be {', '.join(_keys(cls))}")
            entries.append(build(entry))
        except TypeError as error:
            raise TypeError(f"{noun} {number}: {error}") from error
    return entries


def _keys(cls: type[Known | Contract]) -> list[str]:
    """Those that every entry has."""
    return [name for name in cls.__match_args__ if name != "seen"]


def _known(entry: dict[str, object]) -> Known:
    seen = tuple(_expect(str, each) for each in _expect(list, entry.get("seen", [])))
    return Known(**{name: _expect(str, entry[name]) for name in _keys(Known)}, seen=seen)


def _contract(entry: dict[str, object]) -> Contract:
    return Contract(
        _expect(str, entry["path"]),
        _expect(str, entry["symbol"]),
        tuple(
            (name, _expect(bool, value)) for name, value in _expect(dict, entry["flags"]).items()
        ),
        tuple(
            (aspect, tuple(_expect(str, value) for value in _expect(list, values)))
            for aspect, values in _expect(dict, entry["holds"]).items()
        ),
        _expect(str, entry["by"]),
    )


def _expect(kind: type, value: object) -> Any:  # Any: a value of that kind
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, found {json.dumps(value)[:40]}")
    return value
