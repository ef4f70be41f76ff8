"""Change an annotation as little as a new type needs, and keep the user's type aliases."""

from collections.abc import Iterator

from nncheck.analysis.index.matching import is_unknown
from nncheck.analysis.names.annotations import declared, written
from nncheck.analysis.names.scopes import Class, External, Function, Module, Scope, Variable
from nncheck.facts.script_types import DICT, LIST, TUPLE
from nncheck.source import tree
from nncheck.spelling.speller import Speller, Unspellable
from nncheck.types import ANY, NONE, Instance, TupleType, Type, UnionType, alternatives, union

_QUALIFIERS = ("typing.Annotated", "typing.ClassVar", "typing.Final")
_UNIONS = ("typing.Optional", "typing.Union")


class Respeller(Speller):
    """Where it writes a type afresh for a `function`, it uses the aliases that stand around it."""

    def __init__(self, scope: Scope, at: int, function: Function | None) -> None:
        super().__init__(scope, at)
        self._aliases = self._aliases_around(function) if function else {}
        self._allows_bars = True

    @property
    def has_bars(self) -> bool:
        return super().has_bars and (self._allows_bars or self.scope.module.postpones_annotations)

    def type(self, type_: Type) -> str:
        if type_ in self._aliases:
            return self._kept(self._aliases[type_])
        for meaning, node in self._aliases.items():
            if isinstance(meaning, UnionType) and meaning.items < alternatives(type_):
                rest = alternatives(type_) - meaning.items
                return self.union([self._kept(node), *sorted(map(self.type, rest))])
        return super().type(type_)

    def optional(self, node: tree.Expr) -> str:
        if inner := self._qualified(node):
            return self._spliced(node, inner, self.optional(inner))
        return self.union([self._kept(node), "None"])

    def changed(self, node: tree.Expr, wanted: Type) -> str:
        """The text of an annotation that is to mean another type."""
        if wanted in self._meanings(node):
            return self._kept(node)
        if inner := node.value if isinstance(node, tree.Quoted) else self._qualified(node):
            return self._spliced(node, inner, self.changed(inner, wanted))
        members = list(self._members(node))
        if len(members) > 1 or isinstance(wanted, UnionType):
            return self._changed_union(members, wanted)
        if _is_alias(self.scope, node):
            raise Unspellable("the alias would be lost")
        if text := self._changed_items(node, wanted):
            return text
        for part in tree.walk(node, skip=(tree.Quoted,)):
            if isinstance(part, tree.Expr) and _is_alias(self.scope, part):
                self._aliases[declared(self.scope, part)] = part
        self._aliases = {t: alias for t, alias in self._aliases.items() if not is_unknown(t)}
        return self.type(wanted)

    def _changed_union(self, members: list[tree.Expr], wanted: Type) -> str:
        missing, texts = set(alternatives(wanted)), {}
        for member in members:
            for meaning in self._meanings(member):
                if alternatives(meaning) <= alternatives(wanted):
                    texts[member] = self._kept(member)
                    missing -= alternatives(meaning)
        others = [member for member in members if member not in texts]
        if len(others) == 1 and len(missing - {NONE}) == 1:
            texts[others[0]] = self.changed(others[0], union(missing - {NONE}))
            missing &= {NONE}
        elif any(_is_alias(self.scope, part) for part in tree.walk(*others)):
            raise Unspellable("an alias would be lost")
        parts = [texts[member] for member in members if member in texts]
        return self.union([*parts, *sorted(map(self.type, missing))])

    def _changed_items(self, node: tree.Expr, wanted: Type) -> str | None:
        """For a container whose items are changed one by one."""
        items = node.indices if isinstance(node, tree.Subscript) else getattr(node, "items", [])
        items = [item for item in items if not isinstance(item, tree.Special)]
        match wanted:
            case TupleType(parts, Instance(name="builtins.tuple")):
                name, tail = TUPLE, ""
            case Instance(name, parts) if name in (LIST, DICT, TUPLE):
                tail = ", ..." * (name == TUPLE)
            case _:
                return None
        if not parts or len(items) != len(parts):
            return None
        old = written(self.scope, node)
        is_same = (TUPLE if isinstance(old, TupleType) else getattr(old, "name", "")) == name
        head = (
            self._text(node.value)
            if is_same and isinstance(node, tree.Subscript)
            else self.generic(name.removeprefix("builtins."))
        )
        return f"{head}[{', '.join(map(self.changed, items, parts))}{tail}]"

    def _meanings(self, node: tree.Expr) -> tuple[Type, Type]:
        return written(self.scope, node), declared(self.scope, node)

    def _members(self, node: tree.Expr) -> Iterator[tree.Expr]:
        """The alternatives that an annotation spells out."""
        name = self.scope.external_name(node.value) if isinstance(node, tree.Subscript) else None
        if isinstance(node, tree.BinOp):
            yield from (*self._members(node.left), *self._members(node.right))
        elif isinstance(node, tree.Subscript) and name in _UNIONS:
            yield from (member for item in node.indices for member in self._members(item))
            yield from [tree.Constant(0, 0, None)] * (name == "typing.Optional")
        else:
            yield node

    def _qualified(self, node: tree.Expr) -> tree.Expr | None:
        """The type in `Final[...]` and its like."""
        if isinstance(node, tree.Subscript) and self.scope.external_name(node.value) in _QUALIFIERS:
            return next(iter(node.indices), None)
        return None

    def _text(self, node: tree.Node) -> str:
        return self.scope.module.file.text[node.start : node.end]

    def _kept(self, node: tree.Expr) -> str:
        if isinstance(node, tree.Constant) and node.value is None:
            return "None"
        if name := tree.dotted(node):  # `A | None` raises if a fallback makes `A` None or a string
            is_sure = _has_one_meaning(self.scope.module, name.partition(".")[0])
            self._allows_bars &= is_sure and declared(self.scope, node) is not ANY
        return self._text(node)

    def _spliced(self, node: tree.Expr, inner: tree.Expr, text: str) -> str:
        whole = self.scope.module.file.text
        return whole[node.start : inner.start] + text + whole[inner.end : node.end]

    def _aliases_around(self, function: Function) -> dict[Type, tree.Expr]:
        """Those in its signature and in the results of what it calls, unless two mean the same."""
        found: dict[Type, dict[str, tree.Expr]] = {}
        signature = [*(each.annotation for each in function.node.parameters), function.node.returns]
        callees = [c for c in _callees(function) if c.module is function.module and c.node.returns]
        earlier = [c.node.returns for c in callees if self._is_named_above(c.node.returns)]
        for node in tree.walk(*filter(None, signature + earlier), skip=(tree.Quoted,)):
            if isinstance(node, tree.Name | tree.Attribute):
                meaning = declared(function.parent, node)
                is_same = self.scope.resolve(node) == function.parent.resolve(node)
                if is_same and not is_unknown(meaning):
                    found.setdefault(meaning, {})[self._text(node)] = node
        unique = {
            meaning: nodes.popitem()[1] for meaning, nodes in found.items() if len(nodes) == 1
        }
        return {meaning: node for meaning, node in unique.items() if _is_alias(self.scope, node)}

    def _is_named_above(self, annotation: tree.Expr | None) -> bool:
        module = self.scope.module
        return annotation is not None and all(
            statement in module.body and self._is_above(statement)
            for node in tree.walk(annotation)
            if isinstance(node, tree.Name)
            for statement in module.bindings.get(node.id, [])
        )


def _callees(function: Function) -> Iterator[Function]:
    for node in tree.walk(*function.body):
        if isinstance(node, tree.Call) and (callee := callee_of(function, node)):
            yield callee


def callee_of(scope: Scope, call: tree.Call) -> Function | None:
    """The function that a call names, directly or as a method of `self`."""
    symbol = scope.resolve(call.func)
    if isinstance(call.func, tree.Attribute) and (cls := class_of_receiver(scope, call.func.value)):
        symbol = cls.member(call.func.attr)
    return symbol if isinstance(symbol, Function) else None


def class_of_receiver(scope: Scope, node: tree.Expr) -> Class | None:
    """The class of a method, if the expression is its `self`."""
    if not isinstance(scope, Function):
        return None
    receivers = [parameter.name for parameter in scope.node.parameters[: scope.has_receiver]]
    return scope.owner if tree.dotted(node) in receivers else None


def _is_alias(scope: Scope, node: tree.Node) -> bool:
    """Whether it is the user's own name for a type that has another."""
    if not isinstance(node, tree.Name | tree.Attribute):
        return False
    symbol, name = scope.resolve(node), node.id if isinstance(node, tree.Name) else node.attr
    if isinstance(symbol, External | Class):
        return symbol.name.rpartition(".")[2] != name
    return isinstance(symbol, Variable)


def _has_one_meaning(module: Module, name: str, depth: int = 0) -> bool:
    match module.bindings.get(name, []):
        case []:
            return "*" not in module.bindings
        case [tree.Import(module=str(source), names=aliases)]:
            origin = module.project.find(source, module)
            original = next(alias.name for alias in aliases if name == (alias.asname or alias.name))
            if isinstance(origin, Module):
                return depth < 8 and _has_one_meaning(origin, original, depth + 1)
            return origin is not None
        case [_]:
            return True
    return False
