"""The attributes of objects, of parameters and of values of which only a type is known."""

from nncheck.analysis.domains.inference import externals, layers
from nncheck.analysis.domains.inference.general import General
from nncheck.analysis.domains.inference.slots import Origin
from nncheck.analysis.domains.inference.terms import (
    KEYS,
    full_type,
    given_as,
    is_whole,
    packed,
    things_in,
)
from nncheck.analysis.index.contents import assigned_later
from nncheck.analysis.names.annotations import class_of, declared
from nncheck.analysis.names.scopes import Class, External, Function
from nncheck.analysis.python.values import (
    NOTHING,
    TYPES,
    Arguments,
    Items,
    Member,
    Object,
    OneOf,
    Partial,
    Table,
    Tracked,
    Value,
    either,
    known_of,
    options,
    widened,
)
from nncheck.facts import library
from nncheck.facts.script_types import MODULE
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, Instance, Type, UnionType

_NOWHERE = tree.Node(0, 0)


class Members(General):
    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        if type(owner) is Object:
            return self._of_object(owner, name, node)
        if type(owner) is External and owner.name == "math":
            return externals.CONSTANTS.get(name) or owner.member(name)
        if type(owner) in (OneOf, UnionType) or type(known_of(owner)) is UnionType:
            return self.over(owner, lambda case: self.attribute(case, name, node))
        if not isinstance(owner, (Tracked, *TYPES)):
            return super().attribute(owner, name, node)
        if self.is_taken_for_tensor(owner, name):
            return self.of_tensor(name)
        if things := self._things(owner):
            return packed(self.attribute(thing, name, node) for thing in things)
        known = self.opened_type(known_of(owner))
        return ANY if isinstance(known, TYPES) else self.attribute(known, name, node)

    def _things(self, value: Value) -> list[Value]:
        """The objects, classes and functions that stand for a value."""
        known = known_of(value)
        if (things := [*things_in(value)]) or not isinstance(known, Instance):
            return things
        if cls := class_of(known):
            return [self.general(cls)]
        if known.name == "builtins.type" and (made := class_of((*known.arguments, ANY)[0])):
            return [made]
        layer = library.layer(known.name)
        if layer and (layer.methods or known == MODULE):
            return [Object(External(known.name), Arguments(), self.site(_NOWHERE))]
        return []

    def _of_object(self, owner: Object, name: str, node: tree.Node) -> Value:
        value, cls = super().attribute(owner, name, node), owner.cls
        if value is ANY and name not in owner.state.attributes:
            value = self.opened_type(layers.attribute(owner, name))
        if not isinstance(cls, Class) or type(value) in (Partial, Member):
            return value
        if owner.is_summary and owner not in self._unfinished and not name.startswith("__"):
            value = either(map(widened, options(value)))
        if owner not in self._unfinished:
            value = either(_filled_later(each) for each in options(value))
            setters = {f.owner for f in assigned_later(cls).get(name, ()) if f.owner}
            slots = [self.knowledge.attribute(each, name) for each in cls.mro if each in setters]
            later = either(self.knowledge.value(slot) for slot in slots)
            is_unset = value is ANY and name not in owner.state.attributes and later is not NOTHING
            value = later if is_unset else either((value, later))
            value = either((None, ANY)) if value is None and owner.is_summary else value
        if name in owner.state.buffers:
            value = either(TENSOR if known_of(each) is ANY else each for each in options(value))
        if not is_whole(full_type(value)) and (promised := _declared(cls, name)) is not ANY:
            return (
                Tracked(promised, Origin(things=(*things_in(value),)))
                if any(things_in(value))
                else self.opened_type(promised)
            )
        return value

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        method = self._surveyed
        if type(owner) is Object and owner.is_summary and owner not in self._unfinished:
            if isinstance(method, Function) and method.owner and self._is_surveyed:
                self.knowledge.give(self.knowledge.attribute(method.owner, name), given_as(value))
        else:
            super().set_attribute(owner, name, value, node)

    def disturb(self, value: Value, gained: Value = NOTHING) -> None:
        if not (type(value) is Object and value.is_summary and value not in self._unfinished):
            super().disturb(value, gained)


def _filled_later(value: Value) -> Value:
    """A container that a constructor leaves empty may hold anything when a method runs."""
    if type(value) is Items and value.kind in ("list", "set") and not value.values:
        return Items(value.kind, [ANY], exact=False)
    if type(value) is Table and not value.entries and value.rest is NOTHING:
        return Table({KEYS: ANY}, False, rest=ANY)
    return value


def _declared(cls: Class, name: str) -> Type:
    bases = (base for base in cls.mro if isinstance(base, Class) and name in base.annotations)
    return next((declared(base, base.annotations[name].annotation) for base in bases), ANY)
