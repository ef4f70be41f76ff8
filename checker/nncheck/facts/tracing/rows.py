"""The form of a row in the tables of constructs."""

from typing import Literal, NamedTuple, TypeAlias

Target: TypeAlias = Literal["export", "compile"]
TARGETS: tuple[Target, ...] = "export", "compile"
Outcome: TypeAlias = Literal["fine", "refused", "splits", "frozen", "fixed", "recompiles"]
"""What happens to a construct.

refused: export raises, or compile does with `fullgraph=True`.
splits: compile breaks the graph, but only without `fullgraph=True`.
frozen: export passes, and its program repeats what Python did while it was traced.
fixed: export ties its program to the size that it was traced with.
recompiles: compile makes a graph for each new size, or for each call.
"""


class Row(NamedTuple):
    """`topic` is the key of the message and the remedy."""

    export: Outcome
    compile: Outcome
    topic: str

    def under(self, target: Target) -> Outcome:
        return self.export if target == "export" else self.compile
