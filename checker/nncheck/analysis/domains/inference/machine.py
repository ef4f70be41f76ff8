"""The interpreter that finds what a function gives, and tells each callee what it gets.

A call first takes the result that holds for every call of the callee. Only if that is not one
known type is the callee followed, with this instance and these arguments.
"""

from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from nncheck.analysis.domains.inference import externals, layers
from nncheck.analysis.domains.inference.covering import Parts
from nncheck.analysis.domains.inference.demands import demand
from nncheck.analysis.domains.inference.effort import Effort, deciding_flags, representative
from nncheck.analysis.domains.inference.knowledge import Knowledge
from nncheck.analysis.domains.inference.slots import Given, Origin, slots_of
from nncheck.analysis.domains.inference.terms import (
    KEYS,
    cases,
    full_type,
    given_as,
    is_unknown_thing,
    is_whole,
    outline,
    packed,
    things_in,
)
from nncheck.analysis.domains.inference.uses import Uses
from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.index.contents import assigned_later, changes_structure
from nncheck.analysis.models import dispatch
from nncheck.analysis.models.table import UNMODELLED
from nncheck.analysis.names.annotations import CALLABLE, class_of, declared
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Site, Symbol, Variable
from nncheck.analysis.python.calls import Callee
from nncheck.analysis.python.constants import Globals
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_callable, is_module
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.values import (
    NOTHING,
    TYPES,
    Arguments,
    Closure,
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
from nncheck.facts.operators import result_fields
from nncheck.facts.script_types import MODULE, held, optional
from nncheck.source import tree
from nncheck.types import ANY, BOOL, TENSOR, Instance, TupleType, Type, UnionType, union

_Found = TypeVar("_Found")
_SHORT = 6
"""A helper with no more statements is followed with the parameters of its caller."""


class Inferring(Uses):
    not_read = ("einops", "einx", "tqdm")

    def __init__(self) -> None:
        super().__init__(Globals(dispatch), dispatch)
        self.domain, self.doubts = Parts(), 1
        self.knowledge = Knowledge(self._default)
        self.built: set[Class] = set()
        """The classes that some code makes instances of."""
        self.callees: dict[Function, dict[Function, None]] = {}
        self._surveyed: Scope | None = None
        """Only what this itself passes counts as an argument, as a callee's is less well known."""
        self._unfinished: set[Object] = set()
        self._following: list[Hashable] = []
        self._effort = Effort()
        self.tested, self._is_trying, self._is_expecting = None, False, False

    def result(
        self, function: Function, cls: Class | None = None, flags: Mapping[str, bool] | None = None
    ) -> Value:
        """For any arguments, and any instance of `cls`. NOTHING if it always raises."""

        def work() -> Value:
            receiver: Value = cls if "builtins.classmethod" in function.decorators else None
            receiver = receiver or (self.general(cls) if cls else ANY)
            variables = self._parameters(function, receiver) | dict(flags or {})
            return self._apart(None if flags else function, lambda: self._body(function, variables))

        return self.knowledge.remembered((function, cls, *(flags or {}).items()), work, _UNKNOWN)

    def general(self, cls: Class) -> Object:
        """One object that stands for every instance."""
        made = Object(cls, Arguments(exact=False), Site(cls.parent, cls.node), is_summary=True)

        def build() -> Object:
            self.heap.add(made.members)
            made.state.members.exact = isinstance(constructor := cls.member("__init__"), Function)
            self.building += 1
            self._unfinished.add(made)
            if isinstance(constructor, Function):
                self._body(constructor, self._parameters(constructor, made))
            self._unfinished.discard(made)
            return made

        own = cls.member("__init__")
        surveyed = own if isinstance(own, Function) else None
        return self.knowledge.remembered(cls, lambda: self._apart(surveyed, build), made)

    def attribute_type(self, made: Object, name: str) -> Type:
        return self._apart(made.site.scope, lambda: full_type(self.attribute(made, name, _NOWHERE)))

    def run_file(self, scope: Scope) -> None:
        body = [each for each in scope.body if not isinstance(each, tree.Definition | tree.Import)]
        work = lambda: self._apart(scope, lambda: self.run_body(scope, body, {}))  # noqa: E731
        self.knowledge.remembered(scope, work, _UNKNOWN)

    def _parameters(self, function: Function, receiver: Value) -> dict[str, Value]:
        given = Arguments([receiver] * function.has_receiver, exact=False)
        variables = super().bind(function.parent, function.node, given)
        for parameter in function.node.parameters[function.has_receiver :]:
            value = self.knowledge.value(self.knowledge.parameter(function, parameter))
            if parameter.kind == "*":
                variables[parameter.name] = Items("tuple", [value], exact=False)
            elif parameter.kind != "**":
                variables[parameter.name] = value
        return variables

    def _body(self, function: Function, variables: dict[str, Value]) -> Value:
        self.stack.append(function.node)
        result = self.run_body(function, function.body, variables)
        if self._surveyed is function:
            self._effort.costs[function] = self.steps
        return ANY if self.is_exhausted else result if result is NOTHING else self.copied(result)

    def _apart(self, surveyed: Scope | None, work: Callable[[], _Found]) -> _Found:
        """With a state of its own. What it changes in the containers of others is taken back."""
        before = dict(vars(self))
        self.heap, self.stack, self.operands, self._left = self.new_heap(), [], [], set()
        self.frame = Frame(surveyed or self.frame.scope, {})
        self.steps = self.followed = self.forks = self.repeats = self.building = 0
        self._surveyed, self.tested = surveyed, None if surveyed else frozenset()
        self._is_trying = self._is_expecting = self.is_vague = False
        if surveyed:
            self._effort, self._following = Effort(self._effort.costs), []
        found = work()
        self._effort.spent += self.steps
        self.heap.undo()
        vars(self).update(before)
        return found

    def _default(self, function: Function, node: tree.Expr) -> Given:
        return given_as(self._apart(None, lambda: self.evaluate_in(function.parent, node)))

    def value_of(self, symbol: Symbol | None) -> Value:
        if isinstance(symbol, Variable) and (named := _named_tuple(symbol)):
            return Partial(_NAMED_TUPLE, Arguments([named]))
        value = super().value_of(symbol)
        return BOOL if type(value) is bool else value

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

    @property
    def _is_surveyed(self) -> bool:
        scope: Scope | None = self.frame.scope
        while isinstance(scope, Function) and scope is not self._surveyed:
            scope = scope.parent
        return scope is self._surveyed and not self._is_trying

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
        elif type(callee) is Object and isinstance(own := callee.cls.member("__call__"), Function):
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
                if constructor not in self._effort.costs:
                    self.general(cls)
                if self._effort.is_heavy(constructor):
                    return self.general(cls)
            call = _with_rest(call) if isinstance(constructor, External) else call
        return self.new(cls, call, call.site)

    def _construct(self, made: Object) -> None:
        self._unfinished.add(made)
        if not (isinstance(made.cls, External) and layers.is_of_einops(made.cls.name)):
            before = self._surveyed, self.tested
            self._surveyed, self.tested = None, frozenset()
            super()._construct(made)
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
            for own in slots_of(value) if asks or parameter.annotation else ():
                own.passed_to[slot] = None
            if type(value) is Items and parameter.annotation:
                demand(value, slot.type)
            if is_surveyed:
                self.knowledge.give(slot, given_as(value))

    def _note_call(self, callee: Function) -> None:
        if isinstance(self._surveyed, Function) and self._is_surveyed:
            self.callees.setdefault(self._surveyed, {})[callee] = None

    def call_function(self, callee: Function, call: Call) -> Value:
        if (test := _none_test(callee)) and len(call.positional) == 1:
            self._note_call(callee)
            return self.compared(test, call.positional[0], test.ops[0], None)
        promised = declared(callee.parent, callee.node.returns)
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
        is_short = receiver is None and len(callee.statements) <= _SHORT
        self._offer(callee, call, asks=not is_short)
        self.forget_attributes(names=callee.node.attribute_writes)
        if callee.is_generator or wrapper is ANY or callee.module.is_foreign:
            return self.unfollowed(callee, call, self.opened_type(promised))
        is_changing = any(
            isinstance(v, Items | Table) and getattr(v, "kind", "") != "tuple" for v in call.values
        )
        if (
            is_short
            or ((is_unfinished or is_changing) and changes_structure(callee))
            or (is_unfinished and (callee.name == "__init__" or (receiver and call.is_used)))
        ):
            found = self._inline(callee, call)
        elif not call.is_used:
            return ANY
        else:
            found = promised if _is_final(promised) else self._followed(callee, receiver, call)
        if is_whole(full_type(found)) or not is_whole(promised):
            return self.opened_type(found)
        things = (*things_in(found),)
        return Tracked(promised, Origin(things=things)) if things else self.opened_type(promised)

    def _inline(self, callee: Function, call: Call) -> Value:
        before, first = self.tested, frozenset(slots_of(call.get(0, "")))
        is_constructor = callee.name == "__init__"
        self.tested = frozenset() if is_constructor else first if before is None else first & before
        found = self.call_closure(callee, Closure(callee.parent, callee.node, {}), call)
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

        def follow() -> Value:
            positional = [self.copied(each) for each in call.positional]
            named = {name: self.copied(each) for name, each in call.named.items()}
            return self.copied(self._inline(callee, Call(positional, named, call.exact, call.site)))

        own = found
        if self._effort.allows(callee) and len(self._following) < self.deepest:
            key: Hashable = callee, call.exact, *map(outline, call.values), *call.named
            self._following.append(key)
            own = self.knowledge.remembered(key, lambda: self._apart(None, follow), _UNKNOWN)
            self._following.pop()
        elif flags := deciding_flags(callee, call):
            own = self.result(callee, cls, flags)
        is_better = own is not NOTHING and (is_whole(full_type(own)) or not is_whole(full_type(found)))
        return self.copied(own if is_better else found)

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        return ANY if self.is_exhausted else super().run(scope, node, given, outer)

    def bind(self, scope: Scope, node: Callee, given: Arguments) -> dict[str, Value]:
        """An argument of which nothing is known is taken to be as its parameter's type says."""
        bound = super().bind(scope, node, given)
        function = scope.define(node) if isinstance(node, tree.FunctionDef) else None
        is_typed = isinstance(function, Function) and not isinstance(scope, Function)
        passed = map_arguments(node.parameters, given.positional, given.named).given
        for parameter in node.parameters:
            value = passed.get(parameter, ANY if not given.exact else None)
            if value is ANY and is_typed and parameter.kind not in ("*", "**"):
                assert isinstance(function, Function)
                slot = self.knowledge.parameter(function, parameter)
                bound[parameter.name] = self.copied(self.knowledge.value(slot))
        return bound


_UNKNOWN: Value = ANY
_NOWHERE = tree.Node(0, 0)
_NAMED_TUPLE = External("<named tuple>")
_KEEP_TYPE = frozenset({"to", "cpu", "cuda", "float", "double", "half", "eval", "requires_grad_"})


def _none_test(function: Function) -> tree.Compare | None:
    """The body of a helper such as `exists`. Some libraries call one on every other line."""
    match function.body, function.node.parameters:
        case [tree.Return(value=tree.Compare(ops=["is" | "is not"]) as test)], [parameter]:
            left, right = test.operands
            is_own = isinstance(left, tree.Name) and left.id == parameter.name
            is_none = isinstance(right, tree.Constant) and right.value is None
            return test if is_own and is_none and not function.node.decorators else None
    return None


def _is_final(type_: Type) -> bool:
    """Whether following a call could tell no more than this."""
    match type_:
        case TupleType(items=parts) | Instance(arguments=parts):
            is_thing = is_module(type_) or is_callable(type_)
            is_object = isinstance(type_, Instance) and class_of(type_) is not None
            return is_whole(type_) and not (is_thing or is_object) and all(map(_is_final, parts))
    return False


def _filled_later(value: Value) -> Value:
    """A container that a constructor leaves empty may hold anything when a method runs."""
    if type(value) is Items and value.kind in ("list", "set") and not value.values:
        return Items(value.kind, [ANY], exact=False)
    if type(value) is Table and not value.entries and value.rest is NOTHING:
        return Table({KEYS: ANY}, False, rest=ANY)
    return value


def _with_rest(call: Call) -> Call:
    """For a container, the arguments in unknown places are samples of its members."""
    return call.with_positional(*call.positional, *options(call.rest))


def _declared(cls: Class, name: str) -> Type:
    bases = (base for base in cls.mro if isinstance(base, Class) and name in base.annotations)
    return next((declared(base, base.annotations[name].annotation) for base in bases), ANY)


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
