"""What is to be written, and the file that it goes in."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nncheck.analysis.names.scopes import Module
from nncheck.runtime.drafts import Key, key_of
from nncheck.runtime.journal import Place
from nncheck.source import tree
from nncheck.source.locate import Definition, Outline
from nncheck.types import Type

OLD_RESULT = "old return"
"""Names the removal of a false result's annotation, where the true one has to be hidden."""


@dataclass(frozen=True, slots=True)
class Wanted:
    """An annotation. With `extends`, `type` is added to the one that is there."""

    type: Type
    extends: bool = False


@dataclass(frozen=True, slots=True)
class Switch:
    """A result that follows a flag of the call, or of the constructor given here."""

    flag: str
    when_true: Type
    when_false: Type
    constructor: Definition | None = None


@dataclass(eq=False, slots=True)
class Change:
    """All that is to be written for one method, or for the buffers of one class.

    `names` are parameters, or buffers. `classes` are those whose instances it was seen on.
    Unless it `may_split`, what TorchScript must not see is left out, and not declared apart.
    """

    definition: Definition
    names: dict[str, Wanted]
    classes: frozenset[Key]
    result: Wanted | None = None
    switch: Switch | None = None
    may_split: bool = False

    @property
    def owner(self) -> Definition:
        is_class = isinstance(self.definition.node, tree.ClassDef)
        return self.definition if is_class else self.definition.parent or self.definition


class Part(NamedTuple):
    """One annotation of a change, which TorchScript can be kept from seeing."""

    change: Change
    name: str


@dataclass(eq=False, slots=True)
class File:
    """`remarks` say what was left out or hidden, and why. Lines are at most `width` long."""

    outline: Outline
    module: Module
    width: int
    changes: list[Change] = field(default_factory=list)
    remarks: list[tuple[Definition, str]] = field(default_factory=list)

    def key(self, definition: Definition) -> Key:
        is_class = isinstance(definition.node, tree.ClassDef)
        line = self.outline.line_of(definition.node) if is_class else definition.first_line
        return key_of(Place(str(self.outline.file.path), line))

    def classes_of(self, change: Change) -> frozenset[Key]:
        return change.classes | {self.key(change.owner)}

    def source(self, node: tree.Node) -> str:
        return self.outline.file.text[node.start : node.end]
