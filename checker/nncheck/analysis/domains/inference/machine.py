"""The interpreter that finds what a function gives, and tells each callee what it gets.

A call first takes the result that holds for every call of the callee. Only if that is not one
known type is the callee followed, with this instance and these arguments.
"""

from collections.abc import Callable
from dataclasses import replace

from nncheck.analysis.domains.inference import externals, layers
from nncheck.analysis.domains.inference.budget import deciding_flags, representative
from nncheck.analysis.domains.inference.demands import demand
from nncheck.analysis.domains.inference.general import UNKNOWN
from nncheck.analysis.domains.inference.members import Members
from nncheck.analysis.domains.inference.slots import Origin, slots_of
from nncheck.analysis.domains.inference.terms import (
    blurred,
    cases,
    full_type,
    given_as,
    is_unknown_thing,
    is_whole,
    outline_of_all,
    packed,
    things_in,
)
from nncheck.analysis.domains.inference.uses import is_none
from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.index.contents import changes_structure
from nncheck.analysis.models.table import UNMODELLED
from nncheck.analysis.names.annotations import CALLABLE, class_of
from nncheck.analysis.names.scopes import Class, External, Function, Symbol, Variable
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_callable, is_module
from nncheck.analysis.python.values import (
    NOTHING,
    TYPES,
    Arguments,
    Closure,
    Items,
    Member,
    Object,
    Partial,
    Table,
    Tracked,
    Value,
    known_of,
    options,
)
from nncheck.facts.operators import result_fields
from nncheck.facts.script_types import MODULE, held, optional
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, TENSOR, Instance, TupleType, Type, UnionType, union

_SHORT = 6
"""A helper with no more statements is followed with the parameters of its caller."""


class Inferring(Members):
    def value_of(self, symbol: Symbol | None) -> Value:
        if isinstance(symbol, Variable) and (named := _named_tuple(symbol)):
            return Partial(_NAMED_TUPLE, Arguments([named]))
        value = super().value_of(symbol)
        return BOOL if type(value) is bool else value

    def _call_method(self, receiver: Value, func: tree.Attribute, call: Call) -> Value:
        name = func.attr
        if type(known_of(receiver)) is UnionType:
            return self.over(receiver, lambda case: self._call_method(case, func, call))
        if isinstance(receiver, (Tracked, *TYPES)):
            if (found := self.call_plain_method(receiver, name, call)) is not None:
                return found
            things = self._things(receiver) or [self.opened_type(known_of(receiver))]
            if isinstance(things[0], TYPES):
                return receiver if name in _KEEP_TYPE else self.unfollowed(ANY, call)
            found = packed(self._call_method(thing, func, call) for thing in things)
            return receiver if name in _KEEP_TYPE else found
        if type(receiver) is Table:
            if (found := externals.of_table(self, receiver, name, call)) is not UNMODELLED:
                return found
        elif type(receiver) is Object and receiver.is_module:
            if name == "apply":
                self.call(call.get(0, "fn"), Call([MODULE], site=call.site, is_used=False))
                return receiver
            if name in ("register_buffer", "add_module"):
                demand(call.get(1, ""), MODULE if name == "add_module" else optional(TENSOR))
                if type(func.value) is tree.Name and isinstance(key := call.get(0, "name"), str):
                    self.frame.variables[f"{func.value.id}.{key}"] = call.get(1, "")
        is_narrowed = (
            type(func.value) is tree.Name and f"{func.value.id}.{name}" in self.frame.variables
        )
        return self.call(
            self.evaluate(func) if is_narrowed else self.attribute(receiver, name, func), call
        )

    def call(self, callee: Value, call: Call) -> Value:
        if type(callee) is External:
            return self._call_external(callee, call)
        if type(callee) is Member and type(module := callee.receiver) is Object:
            if callee.name.endswith("forward") and (known := layers.called(module, call)):
                return self.opened_type(known)
            if callee.name.endswith("__init__") and module.torch_classes:
                call = _with_rest(call)
                layers.constructed(module.torch_classes[0], call)
        elif type(callee) is Object and type(callee.cls) is External:
            if layers.is_of_einops(callee.cls.name):
                return layers.called(callee, call) or ANY
        elif type(callee) is Object and (own := _method_called(callee)):
            return self.call(own, call.with_positional(callee, *call.positional))
        elif isinstance(callee, Tracked | Instance | UnionType):
            return self._call_any(callee, call)
        return super().call(callee, call)

    def _call_external(self, callee: External, call: Call) -> Value:
        if callee is _NAMED_TUPLE:
            return _record(call)
        if layers.is_of_einops(callee.name):
            return self.instantiate(callee, call)
        found = externals.call_external(self, callee.name, call)
        return self.opened_type(super().call(callee, call) if found is UNMODELLED else found)

    def _call_any(self, callee: Value, call: Call) -> Value:
        """One of the layers, classes or functions that a parameter gets. Others are like those."""
        for slot in slots_of(callee):
            slot.is_called = True
        if call.rest is not NOTHING:  # what one callee asks of `*args` says nothing of the next
            call = replace(call, rest=self.copied(call.rest))
        listed = [
            case
            for case in cases(callee)
            if is_unknown_thing(full_type(case)) or class_of(known_of(case))
        ]
        things = {id(each): each for case in listed for each in self._things(case)}
        found = packed(self.call(each, call) for each in things.values()) if things else ANY
        kinds = [full_type(case) for case in listed]
        promised = union(
            (held(each, CALLABLE) or held(each, "builtins.type") or (ANY,))[0] for each in kinds
        )
        made = [*things_in(found)]
        if made and all(map(is_module, made)):
            is_told = bool(kinds) and all(map(is_module, getattr(promised, "items", [promised])))
            return Tracked(promised if is_told else MODULE, Origin(things=(*made,)))
        return (
            found
            if is_whole(full_type(found)) or promised is ANY or not kinds
            else self.opened_type(promised)
        )

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        if isinstance(cls, External):
            layers.constructed(cls.name, call := _with_rest(call))
        else:
            self.built.add(cls)
            if self._record(cls.mro):
                return super().instantiate(cls, call)
            if isinstance(constructor := cls.member("__init__"), Function):
                self._offer(constructor, call.with_positional(ANY, *call.positional))
                if constructor not in self._budget.costs:
                    self.general(cls)
                if self._budget.is_heavy(constructor):
                    return self.general(cls)
            call = _with_rest(call) if isinstance(constructor, External) else call
        return self.new(cls, call, call.site, blurs=True)

    def _construct(self, made: Object) -> None:
        self._unfinished.add(made)
        if not (isinstance(made.cls, External) and layers.is_of_einops(made.cls.name)):
            before = self._surveyed, self.tested
            self._surveyed, self.tested = None, frozenset()
            steps = self.followed
            super()._construct(made)
            if isinstance(constructor := made.cls.member("__init__"), Function):
                self._budget.note_followed(constructor, self.followed - steps)
            self._surveyed, self.tested = before
        self._unfinished.discard(made)

    def _offer(self, callee: Function, call: Call, *, asks: bool = True) -> None:
        """Tell a callee's parameters what they get, and the caller's what those `ask` for."""
        mapped, is_surveyed = (
            map_arguments(callee.node.parameters, call.positional, call.named),
            self._is_surveyed,
        )
        pairs = [*mapped.given.items()][callee.has_receiver :]
        starred = [each for each in callee.node.parameters if each.kind == "*"]
        pairs += [(p, v) for p in starred for v in (*mapped.other_positional, *options(call.rest))]
        self._note_call(callee)
        for parameter, value in pairs:
            slot = self.knowledge.parameter(callee, parameter)
            for own in slots_of(value):
                (own.passed_to if asks or parameter.annotation else own.lent_to)[slot] = None
            if type(value) is Items and parameter.annotation:
                demand(value, slot.type)
            elif type(value) is Items and is_surveyed:
                slot.displays[call.node] = Items(value.kind, value.values, value.exact)
            if is_surveyed:
                self.knowledge.give(slot, given_as(value))

    def _note_call(self, callee: Function) -> None:
        if isinstance(self._surveyed, Function) and self._is_surveyed:
            self.callees.setdefault(self._surveyed, {})[callee] = None

    def call_function(self, callee: Function, call: Call) -> Value:
        if (test := _none_test(callee)) and len(call.positional) == 1:
            self._note_call(callee)
            return self.compared(test, call.positional[0], test.ops[0], None)
        promised = self._promise(callee) if call.is_used else ANY
        wrapper = self._wrapper(callee) if callee.node.decorators else None
        if wrapper is not None and wrapper is not ANY:
            found = self.call(wrapper, call)
            return (
                found
                if is_whole(full_type(found)) or promised is ANY
                else self.opened_type(promised)
            )
        receiver = call.get(0, "") if callee.has_receiver else None
        is_unfinished = any(
            each in self._unfinished for each in call.values if type(each) is Object
        )
        is_short = receiver is None and len(callee.statements) <= _SHORT and not class_of(promised)
        self._offer(callee, call, asks=not is_short)
        self.forget_attributes(names=callee.node.attribute_writes)
        if callee.is_generator or wrapper is ANY or callee.module.is_foreign:
            return self.unfollowed(callee, call, self.opened_type(promised))
        is_changing = any(
            isinstance(v, Items | Table) and getattr(v, "kind", "") != "tuple" for v in call.values
        )
        if not is_unfinished and self._budget.is_heavy(callee):
            if is_changing and changes_structure(callee):
                self.unfollowed(callee, call)
            is_short = is_changing = False
        if (
            is_short
            or ((is_unfinished or is_changing) and changes_structure(callee))
            or (is_unfinished and (callee.name == "__init__" or (receiver and call.is_used)))
        ):
            found = self._inline(callee, call)
        elif not call.is_used:
            return ANY
        else:
            found = (
                promised
                if promised == FLOAT or _is_final(promised)
                else self._followed(callee, receiver, call)
            )
        if is_whole(full_type(found)) or not is_whole(promised):
            return self.opened_type(found)
        things = (*things_in(found),)
        return Tracked(promised, Origin(things=things)) if things else self.opened_type(promised)

    def _inline(self, callee: Function, call: Call) -> Value:
        before, first = self.tested, frozenset(slots_of(call.get(0, "")))
        is_constructor = callee.name == "__init__"
        self.tested = frozenset() if is_constructor else first if before is None else first & before
        steps = self.followed
        found = self.call_closure(callee, Closure(callee.parent, callee.node, {}), call)
        self._budget.note_followed(callee, self.followed - steps)
        self.tested = before
        return found

    def _followed(self, callee: Function, receiver: Value, call: Call) -> Value:
        cls = receiver.cls if isinstance(receiver, Object) else receiver
        if not isinstance(cls, Class):
            cls = callee.owner if callee.has_receiver else None
        elif isinstance(receiver, Object):
            cls = representative(callee, cls)
        if (found := self.result(callee, cls)) is NOTHING:
            return ANY
        if _is_final(full_type(found)):
            return self.copied(found)

        given = _with_each(call, blurred)

        def follow() -> Value:
            return self.copied(self._inline(callee, _with_each(given, fresh)))

        def fresh(value: Value) -> Value:
            if type(value) is Object and value.built is None:
                return self.new(value.cls, value.arguments, value.site)
            return self.copied(value)

        own = found
        if self._budget.allows(callee) and callee not in self._following:
            key = callee, outline_of_all(given)
            self._following.append(callee)
            own = self.knowledge.remembered(key, lambda: self._apart(None, follow), UNKNOWN)
            self._following.pop()
        elif flags := deciding_flags(callee, call):
            own = self.result(callee, cls, flags)
        is_worse = own is NOTHING or is_whole(full_type(found)) > is_whole(full_type(own))
        return self.copied(found if is_worse else own)


_NAMED_TUPLE = External("<named tuple>")
_KEEP_TYPE = frozenset({"to", "cpu", "cuda", "float", "double", "half", "eval", "requires_grad_"})


def _method_called(made: Object) -> Function | None:
    """Its `__call__`. Of a module not built so far its `forward`, which spares the building."""
    names = ("__call__", "forward") if made.built is None and made.is_module else ("__call__",)
    return next((own for own in map(made.cls.member, names) if isinstance(own, Function)), None)


def _with_each(call: Call, change: Callable[[Value], Value]) -> Call:
    positional = [*map(change, call.positional)]
    named = {name: change(each) for name, each in call.named.items()}
    return Call(positional, named, call.exact, call.site)


def _none_test(function: Function) -> tree.Compare | None:
    """The body of a helper such as `exists`. Some libraries call one on every other line."""
    match function.body, function.node.parameters:
        case [tree.Return(value=tree.Compare(ops=["is" | "is not"]) as test)], [parameter]:
            left, right = test.operands
            is_own = isinstance(left, tree.Name) and left.id == parameter.name
            return test if is_own and is_none(right) and not function.node.decorators else None
    return None


def _is_final(type_: Type) -> bool:
    """Whether following a call could tell no more than this."""
    match type_:
        case TupleType(items=parts) | Instance(arguments=parts):
            is_open = (
                type_ == FLOAT or (is_module(type_) and not class_of(type_)) or is_callable(type_)
            )
            return is_whole(type_) and not is_open and all(map(_is_final, parts))
    return False


def _with_rest(call: Call) -> Call:
    """For a container, the arguments in unknown places are samples of its members."""
    return call.with_positional(*call.positional, *options(call.rest))


def _named_tuple(variable: Variable) -> TupleType | None:
    """The type that `namedtuple(...)` makes, with its fields in the name of the class."""
    match variable.value:
        case tree.Call(func=maker, args=[_, tree.List(items=fields) | tree.Tuple(items=fields)]):
            names = [str(each.value) for each in fields if isinstance(each, tree.Constant)]
        case tree.Call(func=maker, args=[_, tree.Constant(value=str(text))]):
            names = text.replace(",", " ").split()
        case _:
            return None
    if variable.scope.external_name(maker) != "collections.namedtuple":
        return None
    name = f"{variable.scope.module.name}.{variable.name}({', '.join(names)})"
    return TupleType((ANY,) * len(names), Instance(name, (), frozenset({"builtins.tuple"})))


def _record(call: Call) -> Value:
    named, *given = call.positional
    assert isinstance(named, TupleType)
    fields = result_fields(named)
    rest = call.with_positional(*given)
    return Items("tuple", [rest.get(n, name) for n, name in enumerate(fields)], named=named)
