"""See the arguments of every call of compiled code, through a guard that always holds.

torch compiles again only for what the code depends on. An argument that is first used after a graph
break, or a number that has become dynamic, can change without that.
"""

import re
from contextlib import suppress
from typing import Any

from nncheck.runtime.taps import hub

_PLAIN_SOURCE = re.compile(r"L\['\w+'\](?:\[[^\]]+\])*")
_IMMUTABLE = ("ConstantVariable", "SymNodeVariable")


def watch_arguments(key: str, arguments: list[Any], output: Any) -> None:  # Any: Dynamo's, all here
    """`output` is the graph that is being built."""
    spelt = list(map(_spelt, arguments))
    if output.export or getattr(output, "package", None) or not any(spelt[1:]):
        return  # such guards are stored, or never run
    values = compile(f"({', '.join(each or 'NotImplemented' for each in spelt)},)", "", "eval")

    def tell(variables: dict[str, object]) -> bool:
        with suppress(Exception):  # a guard that raises would fail the program
            given = eval(values, {"L": variables})
            for listener in hub.slots[key].listeners:
                listener.enter_compiled(given)
        return True

    def build(builder: Any, guard: Any) -> None:
        builder.add_python_lambda_leaf_guard_to_root(["nncheck(L)"], ["True"], {"nncheck": tell})

    source = next(each.source for each, text in zip(arguments, spelt, strict=True) if text)
    output.guards.add(source.make_guard(build))


def _spelt(tracker: Any) -> str | None:
    """How a guard finds an argument, if the traced code cannot have changed it before the call."""
    if tracker.is_realized() and type(tracker.unwrap()).__name__ not in _IMMUTABLE:
        return None
    name = getattr(tracker.source, "name", "")
    text: str = name() if callable(name) else name
    return text if _PLAIN_SOURCE.fullmatch(text) else None
