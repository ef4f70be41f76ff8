"""What the checks for differences share."""

from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.script.model import Compiled
from nncheck.rules.base import Detection
from nncheck.source import tree

MUTATORS = ("append", "extend", "insert", "pop", "update", "setdefault", "clear", "remove")


def warning(function: Function, node: tree.Node, name: str, message: str, hint: str) -> Detection:
    return Detection(Site(function, node), f"script-{name}", message, hint, "warning")


def called(record: Compiled, call: tree.Call) -> str:
    """The dotted name of a function of Python or torch, however it was imported."""
    return (record.function and record.function.external_name(call.func)) or ""
