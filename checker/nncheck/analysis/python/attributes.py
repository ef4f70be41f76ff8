"""Read and set attributes, and look up the names that are not local."""

from typing import Protocol

from nncheck.analysis.index.contents import assigned_later
from nncheck.analysis.names.annotations import class_of, declared, record_fields
from nncheck.analysis.names.scopes import Class, External, Function, Module, Site, Symbol, Variable
from nncheck.analysis.python.containers import Containers
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_constant, is_inert, is_tensor
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Super,
    Table,
    Tracked,
    Value,
    Wrapped,
    either,
    is_live,
    widened,
)
from nncheck.facts import library
from nncheck.facts.operators import result_fields
from nncheck.facts.script_types import optional
from nncheck.source import tree
from nncheck.types import (
    ANY,
    BOOL,
    NONE,
    TENSOR,
    Instance,
    LiteralType,
    TupleType,
    Type,
    UnionType,
    spell,
)


class World(Protocol):
    """What the interpreters of one run share."""

    def constant(self, variable: Variable) -> Value:
        """The value of a global, or of a variable of a class."""

    def representative(self, made: Object) -> Object: ...


class Members(Protocol):
    """What is known of the classes whose source is not read."""

    def external_attribute(self, owner: Instance | Object, name: str) -> Value:
        """An attribute of a tensor, or one that a constructor of torch sets."""

    def has_model(self, name: str) -> bool: ...


class Attributes(Containers):
    world: World
    library: Members

    def call(self, callee: Value, call: Call) -> Value:
        raise NotImplementedError

    def representative(self, made: Object) -> Object:
        return self.world.representative(made)

    def sample(self, type_: Type, *, last: bool = False) -> Value:
        """A value of a declared type. With one path, it takes one alternative of a union."""
        if self.guess is None:
            return type_
        choice = type_
        if isinstance(type_, UnionType):
            choice = (sorted(type_.items - {NONE}, key=spell) or [ANY])[-last]
        if isinstance(choice, LiteralType):
            return choice.fallback
        return bool(self.decide()) if choice == BOOL else choice

    def value_of(self, symbol: Symbol | None) -> Value:
        if not isinstance(symbol, Variable):
            return symbol or (self.possible(self.unknown(None)) if self.summarises else ANY)
        known = self.world.constant(symbol)
        if not self.summarises or is_inert(known):
            return known
        definition = Site(symbol.scope, symbol.statements[0])
        return self.opened_global(symbol, symbol.name, _lasting(known), definition)

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        match owner:
            case External() if name == "__name__" and library.layer(owner.name):
                return owner.name.rpartition(".")[2]
            case External():
                return owner.member(name)
            case Object() if name == "__class__" and isinstance(owner.cls, External):
                return owner.cls
            case Object():
                return self._object_attribute(owner, name, node)
            case Module():
                return self.value_of(owner.member(name))
            case Class():
                return self._bound(owner.member(name) or self._modelled(owner, name), owner, node)
            case Super(receiver=Object(cls=Class() as cls) as receiver):
                member = cls.member(name, owner.after)
                if member is None and None in cls.mro:
                    self.disturb(receiver)
                return self._bound(member, receiver, node)
            case Items(named=TupleType() as named) if name in (fields := _fields(named)):
                return self.item(owner, fields.index(name), node)
            case Items() | Table() | str():
                return Member(owner, name)
            case Tracked():
                known = self.attribute(owner.known, name, node)
                return self.domain.attribute(self.site(node), owner, name, known)
            case OneOf():
                return self.each(owner, lambda option: self.attribute(option, name, node))
        if (record := class_of(owner)) and (field := record_fields(record).get(name)):
            return self.sample(declared(field[0], field[1].annotation))
        if isinstance(owner, Instance) and is_tensor(owner):
            return self.library.external_attribute(owner, name)
        return self.unknown(node) if is_live(owner) else ANY

    def _object_attribute(self, owner: Object, name: str, node: tree.Node) -> Value:
        member: Symbol | None = None
        if isinstance(owner.cls, Class):
            member = owner.cls.member(name) or self._modelled(owner.cls, name)
        elif any(library.has_member(base, name) for base in owner.torch_classes):
            member = owner.cls.member(name)
        if isinstance(member, External) or (name == "forward" and owner.is_summary):
            return self._bound(member, owner, node)
        if owner.prototype:
            is_set = name in owner.members.entries or name in owner.prototype.state.attributes
            if not isinstance(member, Function) or (is_set and not member.is_property):
                return self.stored_attribute(owner, name, node)
        elif name in owner.state.attributes:
            return _unwrapped(owner.state.attributes[name])
        elif member is None:
            return self.library.external_attribute(owner, name)
        value = self._bound(member, owner, node)
        # A subclass, or code that was not followed, may give a class attribute another value.
        is_sure = (self.guess is not None or self.is_exact) and (
            owner.is_module or owner.state.exact
        )
        return value if is_sure or isinstance(member, Function) or not is_constant(value) else ANY

    def stored_attribute(self, owner: Object | Tracked, name: str, node: tree.Node) -> Value:
        """One that is no method and no property."""
        if not (isinstance(owner, Object) and owner.prototype):
            return self.attribute(owner, name, node)
        stored = owner.members
        value = (
            stored.entries[name] if name in stored.entries else self.original_attribute(owner, name)
        )
        return either((value, self.possible(stored.rest)))

    def original_attribute(self, owner: Object, name: str) -> Value:
        """What an attribute of a stand-in is at any time after its constructor."""
        model, place = owner.model, owner.members.place
        assert place is not None
        member = model.cls.member(name) if isinstance(model.cls, Class) else None
        if name in model.state.attributes:
            known = _unwrapped(model.state.attributes[name])
        elif isinstance(member, Variable):
            known = ANY if is_constant(found := self.world.constant(member)) else found
        else:
            known = member or self.library.external_attribute(model, name)
        is_changed = isinstance(model.cls, Class) and name in assigned_later(model.cls)
        if is_changed and not (is_tensor(known) or isinstance(known, Object)):
            known = widened(known) if isinstance(known, int | float | str) else ANY
            known = optional(TENSOR) if name in model.state.buffers else known
        if place.origin == "made":
            return self.unknown((place, name), known)
        value = self.opened_part(place, name, _lasting(known), is_attribute=True)
        if (child := place.children.get((name, True))) and model.is_module:
            child.definition = model.state.sites.get(
                name, model.site if model.torch_classes[1:] else None
            )
        return value

    def _modelled(self, cls: Class, name: str) -> External | None:
        """A method that it has from a base such as `autograd.Function`."""
        members = (External(f"{base}.{name}") for base in cls.external_bases)
        return next((member for member in members if self.library.has_model(member.name)), None)

    def _bound(self, member: Symbol | None, receiver: Object | Class, node: tree.Node) -> Value:
        if isinstance(member, External):
            if library.layer(member.name.rpartition(".")[0]):
                return Member(receiver, member.name) if isinstance(receiver, Object) else member
            if self.library.has_model(member.name):
                return Partial(member, Arguments([receiver]), is_method=True)
        if not isinstance(member, Function) or not member.has_receiver:
            return self.value_of(member)
        if "builtins.classmethod" in member.decorators:
            receiver = receiver if isinstance(receiver, Class) else receiver.cls  # type: ignore[assignment]
        elif isinstance(receiver, Class):
            return member
        method = Partial(member, Arguments([receiver]), is_method=True)
        return self.call(method, Call(site=self.site(node))) if member.is_property else method

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        match owner:
            case Object():
                self.observer.attribute_set(self.site(node), owner, name, value)
                owner.state.sites[name] = self.site(node)
                kept = self.domain.copied(node, value)
                self.alter(owner.members, self.stored(owner.members, [(name, kept)]))
            case OneOf() if is_live(owner):
                self.each(owner, lambda option: self.set_attribute(option, name, value, node))
            case Tracked():
                self.domain.store(node, owner, value)
            case _:
                self.domain.escape(value)


def _unwrapped(value: Value) -> Value:
    return value.value if isinstance(value, Wrapped) else value


def _fields(known: TupleType) -> list[str]:
    cls = class_of(known)
    return list(record_fields(cls)) if cls else result_fields(known) or ["values", "indices"]


def _lasting(known: Value) -> Value:
    """A list or dict that outlives a call may have gained items."""
    if isinstance(known, Items) and known.kind == "list":
        is_settings = known.values and all(map(is_inert, known.values))
        return known if is_settings else Items("list", known.values or [ANY], exact=False)
    return Table(known.entries, exact=False) if isinstance(known, Table) else known
