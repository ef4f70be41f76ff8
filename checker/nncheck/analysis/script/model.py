"""What the compiler's expressions stand for, and what it leaves behind: types and faults."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from nncheck.analysis.names.scopes import Class, External, Function, Module, Site, Variable
from nncheck.analysis.python.values import Value
from nncheck.facts.library import Signatures
from nncheck.facts.operators import Schema
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, Type

TENSOR_OR_NONE = replace(TENSOR)
"""A layer's tensor that its flags may leave out. Only identity tells it from `TENSOR`."""

Kind: TypeAlias = Literal[
    "annotation", "argument", "attribute", "choice", "condition", "constant", "global", "hidden",
    "hook", "index", "layer", "parameter", "python-call", "return", "super", "syntax", "undefined",
    "unpack", "variable-type", "variadic",
]  # fmt: skip


@dataclass(slots=True)
class Fault:
    """Something that the compiler rejects.

    `subject` is the expression whose `actual` type is not the `expected` one. `declaration` is
    where that expectation or the faulty attribute comes from.
    """

    kind: Kind
    site: Site
    message: str
    subject: tree.Node | None = None
    actual: Type = ANY
    expected: Type = ANY
    declaration: Site | None = None
    statement: tree.Node | None = None
    """Another instance that compiles this statement shows that the fault depends on the build."""
    is_about_absence: bool = False
    """It may come from an attribute that is None or missing in this instance."""
    is_doubtful: bool = False
    """It is not known whether the compiler gets to it."""


@dataclass(frozen=True, slots=True)
class Const:
    """A value that the compiler knows. `value` is `ANY` where nncheck does not."""

    type: Type
    value: bool | int | float | str | Type | None


@dataclass(frozen=True, slots=True)
class Unconvertible:
    """An attribute that the compiler drops, and what it is in Python."""

    description: str
    holds_modules: bool = False


@dataclass(slots=True, eq=False)
class Compiled:
    """A function, compiled for one type of `self`, or the compiling of a module or class itself."""

    function: Function | None = None
    owner: "ModuleType | None" = None
    schema: Schema | None = None
    faults: list[Fault] = field(default_factory=list)
    types: dict[tree.Expr, Type] = field(default_factory=dict)
    narrowings: list[tuple[tree.Expr, Type]] = field(default_factory=list)
    """Each variable to which a tensor is assigned and that turns it into a number of this type."""
    uses: dict["Compiled", Site] = field(default_factory=dict)
    passed: dict[Site, bool] = field(default_factory=dict)
    """The statements that lack nothing, and for each whether it compiled with all types known."""
    hidden: Function | None = None
    """A function in whose place a decorator gives the compiler something unknown."""


@dataclass(slots=True, eq=False)
class ModuleType:
    """The compiler's view of the instances of a class that have the same attribute types.

    Without `cls` it is a module of which nothing is known. Unless `exact`, it may have more
    attributes.
    """

    cls: Class | External | None
    torch_classes: list[str] = field(default_factory=list)
    attributes: dict[str, "Sugared | Unconvertible"] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    members: dict[str, "Sugared"] | None = None
    """What it holds, if it is a container."""
    hooks: list[tuple[bool, Value, Site]] = field(default_factory=list)
    returns_indices: bool | None = False
    exact: bool = False
    methods: dict[Function, Compiled] = field(default_factory=dict)
    whole: Compiled | None = None

    @property
    def name(self) -> str:
        return self.cls.name.rpartition(".")[2] if self.cls else "Module"


@dataclass(frozen=True, slots=True)
class Method:
    """A function with its `self`."""

    owner: ModuleType
    function: Function


@dataclass(frozen=True, slots=True)
class Builtin:
    """An operator, or one of torch's compiled functions or methods."""

    name: str
    signatures: Signatures
    receiver: Type | None = None


@dataclass(frozen=True, slots=True)
class Unrolled:
    """A sequence for which a loop is compiled once an item. Unless `exact`, these are samples."""

    items: tuple["Sugared", ...]
    exact: bool = True
    is_sure: bool = True
    """Otherwise it may as well be an ordinary sequence."""


@dataclass(frozen=True, slots=True)
class Stream:
    """What `range`, `zip` or `enumerate` gives for an ordinary loop."""

    item: Type
    has_fixed_length: bool = False


@dataclass(frozen=True, slots=True)
class Gives:
    """A method without arguments whose result is already known."""

    result: "Sugared"


Sugared: TypeAlias = (
    Type | Const | ModuleType | Method | Builtin | Unrolled | Stream | Gives
    | Module | Class | Function | External | Variable
)  # fmt: skip
"""A value of a type, or something that exists only while compiling."""
