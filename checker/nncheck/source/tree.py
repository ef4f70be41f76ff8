"""The small syntax tree that each file is lowered into. Names follow Python's `ast`.

Nodes compare by identity, so they can be keys. `start` and `end` are offsets into the file's
text, without the parentheses around an expression. Operators are their source text.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Literal, TypeVar, dataclass_transform, get_args, get_origin

_Class = TypeVar("_Class")

CLASSES: list[Any] = []  # Any: each class of node has fields of its own


@dataclass_transform(eq_default=False)
def _node(cls: type[_Class]) -> type[_Class]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` takes long to write one
    made = dataclass(slots=True, eq=False)(cls)
    CLASSES.append(made)
    return made


@_node
class Node:
    """The base of all nodes. Match subclasses by keyword: `case Name(id="self")`."""

    start: int
    end: int


@_node
class Expr(Node):
    pass


@_node
class Name(Expr):
    id: str


@_node
class TypeVariable(Name):
    """In an annotation, a parameter of a generic function, class or `type` statement around it."""

    bound: Expr | None
    """As it stands in the declaration, so `walk` does not enter it. Constraints are a tuple."""


@_node
class Constant(Expr):
    value: bool | int | float | str | None


@_node
class Special(Expr):
    """A literal whose value is of no interest."""

    kind: Literal["ellipsis", "bytes", "complex", "template"]


@_node
class Quoted(Expr):
    """A string in an annotation, with the expression that it holds."""

    value: Expr


@_node
class FString(Expr):
    """`formatted` holds the positions of the `values` that have a conversion or a format.

    `texts` stand before, between and after the values, with their escapes as they are written.
    """

    values: list[Expr]
    formatted: list[int]
    texts: list[str]


@_node
class Attribute(Expr):
    value: Expr
    attr: str


@_node
class Subscript(Expr):
    value: Expr
    index: Expr

    @property
    def indices(self) -> list[Expr]:
        """What stands between the commas in the brackets."""
        return self.index.items if isinstance(self.index, Tuple) else [self.index]


@_node
class Slice(Expr):
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


@_node
class Starred(Expr):
    value: Expr


@_node
class Keyword(Node):
    """`name=value` in a call, or `**value` where there is no name."""

    name: str | None
    value: Expr


@_node
class Call(Expr):
    func: Expr
    args: list[Expr]
    keywords: list[Keyword]


@_node
class UnaryOp(Expr):
    op: str
    operand: Expr


@_node
class BinOp(Expr):
    left: Expr
    op: str
    right: Expr


@_node
class BoolOp(Expr):
    left: Expr
    op: Literal["and", "or"]
    right: Expr


@_node
class Compare(Expr):
    """`ops[i]` stands between `operands[i]` and `operands[i + 1]`."""

    operands: list[Expr]
    ops: list[str]


@_node
class IfExp(Expr):
    test: Expr
    body: Expr
    orelse: Expr


@_node
class Tuple(Expr):
    items: list[Expr]


@_node
class List(Expr):
    items: list[Expr]


@_node
class Set(Expr):
    items: list[Expr]


@_node
class Dict(Expr):
    """A key of None stands for `**value`."""

    keys: list[Expr | None]
    values: list[Expr]


@_node
class Clause(Node):
    """One `for` of a comprehension, with its conditions."""

    target: Expr
    iter: Expr
    conditions: list[Expr]


@_node
class Comprehension(Expr):
    kind: Literal["list", "set", "dict", "generator"]
    key: Expr | None
    element: Expr
    clauses: list[Clause]


@_node
class Parameter(Node):
    """Its span starts at the name, after any star."""

    name: str
    kind: Literal["positional", "ordinary", "keyword", "*", "**"]
    annotation: Expr | None
    default: Expr | None


@_node
class Lambda(Expr):
    parameters: list[Parameter]
    body: Expr


@_node
class NamedExpr(Expr):
    target: Expr
    value: Expr


@_node
class Suspend(Expr):
    kind: Literal["yield", "await"]
    value: Expr | None


@_node
class Stmt(Node):
    """The span of a statement that has a body ends with its header."""


@_node
class ExprStmt(Stmt):
    value: Expr


@_node
class Assign(Stmt):
    targets: list[Expr]
    value: Expr


@_node
class AnnAssign(Stmt):
    target: Expr
    annotation: Expr
    value: Expr | None


@_node
class AugAssign(Stmt):
    """`op` is without its equals sign."""

    target: Expr
    op: str
    value: Expr


@_node
class Return(Stmt):
    value: Expr | None


@_node
class Raise(Stmt):
    exception: Expr | None


@_node
class Assert(Stmt):
    test: Expr
    message: Expr | None


@_node
class Delete(Stmt):
    target: Expr


@_node
class Simple(Stmt):
    """A statement that is a keyword, and for some the names after it."""

    keyword: Literal["pass", "break", "continue", "global", "nonlocal"]
    names: list[str]


@_node
class TypeParameter(Node):
    """`T: bound = default`. `*Ts` and `**P` are variadic."""

    name: str
    is_variadic: bool
    bound: Expr | None
    default: Expr | None


@_node
class TypeAlias(Stmt):
    """`type name[type_parameters] = value`."""

    name: str
    type_parameters: list[TypeParameter]
    value: Expr


@_node
class Alias(Node):
    name: str
    asname: str | None


@_node
class Import(Stmt):
    """`module` is None for a plain `import`, and keeps the leading dots of a relative one."""

    module: str | None
    names: list[Alias]


@_node
class If(Stmt):
    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]


@_node
class For(Stmt):
    target: Expr
    iter: Expr
    body: list[Stmt]
    orelse: list[Stmt]


@_node
class While(Stmt):
    test: Expr
    body: list[Stmt]
    orelse: list[Stmt]


@_node
class WithItem(Node):
    context: Expr
    target: Expr | None


@_node
class With(Stmt):
    items: list[WithItem]
    body: list[Stmt]


@_node
class Branch(Node):
    """An `except` or a `case`, with the names that it binds.

    An `except` `catches` the classes of these last names. For a bare one, and for a `case`
    that takes anything, the name is empty.
    """

    names: list[str]
    body: list[Stmt]
    catches: list[str]


@_node
class Try(Stmt):
    body: list[Stmt]
    handlers: list[Branch]
    orelse: list[Stmt]
    finalbody: list[Stmt]


@_node
class Match(Stmt):
    subject: Expr
    cases: list[Branch]


@_node
class TypeComment(Node):
    """A `# type:` signature. What it says is also in the function's annotations, if it fits."""

    fits: bool


@_node
class Definition(Stmt):
    """Its span is its name.

    It notes that its `body` `was_read`, which tells the workspace what a result rests on. So
    no analysis may use `raw_body`. `global_names` are those that it, or a definition in it,
    declares `global`.
    """

    name: str
    decorators: list[Expr]
    type_parameters: list[TypeParameter]
    global_names: list[str]
    raw_body: list[Stmt]
    was_read: bool

    @property
    def body(self) -> list[Stmt]:
        self.was_read = True
        return self.raw_body


@_node
class FunctionDef(Definition):
    """`closing` is the offset after the parameters' closing bracket.

    Three fields spare a reader its body: whether it `yields`, the attributes that it assigns, and
    those of them that are a class's, through `__class__` or `type`.
    """

    parameters: list[Parameter]
    closing: int
    returns: Expr | None
    type_comment: TypeComment | None
    is_async: bool
    yields: bool
    attribute_writes: list[str]
    class_writes: list[str]

    @property
    def facts(self) -> tuple[object, ...]:
        """What it tells of its body without a reading of that."""
        return self.yields, self.attribute_writes, self.class_writes


@_node
class ClassDef(Definition):
    bases: list[Expr]
    keywords: list[Keyword]


def _holds_nodes(annotation: object) -> bool:
    return annotation in CLASSES or any(map(_holds_nodes, get_args(annotation)))


def _below(cls: Any) -> list[tuple[str, bool]]:
    """The fields that hold nodes, last first, and whether each is a list. A body counts as last."""
    found = {f.name: get_origin(f.type) is list for f in fields(cls) if _holds_nodes(f.type)}
    if found.pop("raw_body", False):
        found["body"] = True
    return list(reversed(found.items()))


_BELOW = {cls: _below(cls) for cls in CLASSES}


def children(node: Node) -> list[Node]:
    """The nodes directly below one, in the order of its fields."""
    found: list[Node] = []
    for name, is_list in reversed(_BELOW[type(node)]):
        if value := getattr(node, name):
            found += filter(None, value) if is_list else (value,)
    return found


def walk(*nodes: Node, skip: tuple[type[Node], ...] = ()) -> Iterator[Node]:
    """These nodes and all below them, parents first. Nodes of a class in `skip` are not entered."""
    stack, below = list(reversed(nodes)), _entered(frozenset(skip))
    while stack:
        if (node := stack.pop()) is not None:  # the key of `**value` in a dict
            yield node
            for name, is_list in below[type(node)]:
                if value := getattr(node, name):
                    if is_list:
                        stack += value[::-1]
                    else:
                        stack.append(value)


@cache
def _entered(skip: frozenset[type]) -> dict[type, list[tuple[str, bool]]]:
    return {cls: [] if issubclass(cls, (Name, *skip)) else _BELOW[cls] for cls in CLASSES}


def dotted(node: Expr) -> str | None:
    """`a.b.c`, for an expression of that form."""
    if isinstance(node, Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, Name) else None


def last_name(node: Node | None) -> str:
    """`c` for both `c` and `a.b.c`, and else nothing."""
    return node.id if isinstance(node, Name) else node.attr if isinstance(node, Attribute) else ""


def methods_by_node(visitor: type) -> dict[type, Callable[..., Any]]:
    """A class's methods that have the name of a class of node, after an underscore."""
    methods = {cls: getattr(visitor, f"_{cls.__name__}", None) for cls in CLASSES}
    return {cls: method for cls, method in methods.items() if method}
