"""Find out what an attribute is and what a call calls."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from nncheck.analysis.aliases import binding, builtin_calls, containers, torch_calls
from nncheck.analysis.aliases.arguments import Given
from nncheck.analysis.aliases.model import (
    NOTHING,
    Certainty,
    Gradient,
    Known,
    Memory,
    Ref,
    Value,
    alternatives,
    is_plain,
    join,
)
from nncheck.analysis.aliases.state import Contents
from nncheck.analysis.aliases.tracker import is_tensor
from nncheck.analysis.eager.torch_calls import PARAMETER
from nncheck.analysis.names.annotations import (
    class_of,
    instances_of,
    is_enum,
    is_named_tuple,
    record_fields,
)
from nncheck.analysis.names.scopes import Class, External, Function, Module
from nncheck.analysis.python.values import (
    Arguments,
    Closure,
    Member,
    Object,
    Partial,
    Super,
    is_container,
)
from nncheck.facts import aliasing, library
from nncheck.facts.operators import result_fields
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, Instance, TupleType

if TYPE_CHECKING:
    from nncheck.analysis.aliases.expressions import Evaluator

_OF_MAPPINGS = ("keys", "values", "items")
_OF_STRINGS = ("startswith", "endswith", "lower", "upper", "strip", "lstrip", "rstrip", "format")
_LONGEST_NAME = 60


def attribute(frame: "Evaluator", owner: Value, node: tree.Attribute) -> Value:
    name, known = node.attr, owner.known
    if isinstance(known, External):
        return Value(known.member(name))
    if isinstance(known, Module):
        return frame.analysis.symbol(known.member(name))
    possible = alternatives(known) or [ANY]
    if len(possible) > 1 and any(isinstance(option, Object) for option in possible):
        return join(attribute(frame, owner.known_as(option), node) for option in possible)
    known = possible[0] if len(possible) == 1 else known
    if isinstance(known, Object):
        known = frame.analysis.representative(known)
    may_be_tensor = is_tensor(owner) or (known is ANY and bool(owner.refs))
    if may_be_tensor and (viewed := torch_calls.view(frame, node, owner)):
        return viewed
    if name in (fields := _fields(known)):
        return containers.item(frame, owner, fields.index(name))
    member = frame.analysis.member(known, name, frame.site(node))
    if isinstance(member, Member) or (isinstance(member, Partial) and member.is_method):
        bound = owner.known_as(member)
        is_property = isinstance(member, Partial) and getattr(member.callee, "is_property", False)
        return call(frame, bound, Given(node, [])) if is_property else bound
    if not owner.refs:
        return (
            frame.unknown(node, member)
            if not is_plain(known) or isinstance(known, Class)
            else Value(member)
        )
    value = frame.load(owner, f".{name}", member)
    if isinstance(known, Object) and value.refs and value.refs[0].memory.key == f".{name}":
        site = known.state.sites.get(name)
        if member == TENSOR and site is None and name in ("weight", "bias"):
            site, member = known.site, PARAMETER  # of one of torch's layers
        value.refs[0].memory.definition = (site, member) if site and known.is_module else None
        if member == PARAMETER:
            return Value(value.known, value.refs, Gradient.LEARNED)
    return frame.unknown(node, member) if value is NOTHING else value


def _fields(known: Known) -> list[str]:
    if not isinstance(known, TupleType):
        return []
    cls = class_of(known)
    return list(record_fields(cls)) if cls else result_fields(known) or ["values", "indices"]


def evaluate(frame: "Evaluator", node: tree.Call, is_used: bool = True) -> Value:
    func = node.func
    if not isinstance(func, tree.Attribute):
        callee, given = _arguments(frame, node, frame.evaluate(func), is_used)
        return call(frame, callee, given)
    behaviour = aliasing.method(func.attr)
    if isinstance(func.value, tree.Call) and not is_used and behaviour and behaviour.written:
        owner = evaluate(frame, func.value, is_used=False)
    else:
        owner = frame.evaluate(func.value)
    shapes = {ref.memory.shape for ref in owner.refs}
    is_builtin = func.attr in containers.METHODS and not is_tensor(owner) and _is_builtin(owner)
    if is_builtin and not (func.attr == "sort" and shapes == {"data"}):
        owner, given = _arguments(frame, node, owner, is_used)
        is_open = owner.known is ANY and (func.attr not in _OF_MAPPINGS or bool(given.values))
        if is_open:  # it may be anything that has such a method
            frame.lose([_name(frame, node, NOTHING)], owner, *given.values)
        result = containers.method(frame, owner, func.attr, given)
        return join((result, frame.unknown(node))) if is_open else result
    if behaviour and "data" in shapes and (is_tensor(owner) or len(shapes) == 1):
        owner, given = _arguments(frame, node, owner, is_used)
        given.sources[owner] = func.value
        return torch_calls.method(
            frame, func.attr, behaviour, given.with_positional(owner, *given.positional)
        )
    is_namespace = isinstance(owner.known, Class | Module | External)
    is_text = func.attr in _OF_STRINGS and not (is_namespace or isinstance(owner.known, Object))
    if is_text or (not (is_namespace or owner.refs) and is_plain(owner.known)):
        _arguments(frame, node, owner, is_used)
        return Value()
    callee, given = _arguments(frame, node, attribute(frame, owner, func), is_used)
    if owner.known is ANY and not owner.refs and builtin_calls.gives_no_tensor(given):
        return Value()  # a method of a path, say
    if callee.known is ANY:
        frame.escape(owner)
    return call(frame, callee, given)


def _is_builtin(owner: Value) -> bool:
    if isinstance(owner.known, Object):
        return is_container(owner.known) and isinstance(owner.known.cls, External)
    return bool(owner.refs) and all(ref.memory.shape != "object" for ref in owner.refs)


def _arguments(
    frame: "Evaluator", node: tree.Call, first: Value, is_used: bool
) -> tuple[Value, Given]:
    """The arguments of a call, and what was worked out before them as it is afterwards."""
    sources = [*node.args, *(keyword.value for keyword in node.keywords)]
    first, *values = frame.evaluate_all(sources, first)
    given = Given(node, [], sources=dict(zip(values, sources, strict=True)), is_used=is_used)
    hidden: list[Value] | None = None
    for source, value in zip(node.args, values, strict=False):
        is_starred = isinstance(source, tree.Starred)
        items, exact = containers.elements(frame, value) if is_starred else ([value], True)
        if exact and hidden is None:
            given.positional += items
        else:
            hidden = [*(hidden or ()), *items]
    for keyword, value in zip(node.keywords, values[len(node.args) :], strict=True):
        contents, exact = (
            ({keyword.name: value}, True) if keyword.name else containers.entries(frame, value)
        )
        if exact:
            given.named |= {str(key): item for key, item in contents.items()}
        else:
            hidden = [*(hidden or ()), *contents.values()]
    if hidden is not None:
        given.rest = join(hidden).at_most(Certainty.POSSIBLE).known_as(ANY)
    return first, given


def call(frame: "Evaluator", callee: Value, given: Given) -> Value:
    possible = alternatives(callee.known) or [ANY]
    if len(possible) > 1:
        arms = [lambda o=option: call(frame, callee.known_as(o), given) for option in possible]
        return join(frame.fork(arms))
    match known := possible[0]:
        case Function():
            result = binding.call(frame, known, known.node, given, {})
            return frame.analysis.cached(known, result, frame.site(given.node))
        case Partial():
            if known.is_method:
                first = [callee.known_as(known.arguments.positional[0])]
            else:
                first = [
                    frame.unknown((given.node, n), v)
                    for n, v in enumerate(known.arguments.positional)
                ]
            both = given.with_positional(*first, *given.positional)
            named = {k: frame.unknown((given.node, k), v) for k, v in known.arguments.named.items()}
            both.named = named | given.named
            return call(frame, Value(known.callee), both)
        case Object(is_module=True):
            made = frame.analysis.representative(known)
            return _module(frame, callee.known_as(made), made, given)
        case Object():
            return call(frame, frame.member(callee, "__call__", given.node), given)
        case Member(receiver=Object() as made):
            return _module_method(frame, callee.known_as(made), made, known.name, given)
        case Closure():
            return _closure(frame, callee, known, given)
        case External(name=name):
            if modelled := _external(frame, name, given):
                return modelled
        case _ if _is_slice_of_layers(frame, callee):
            return _sequential(frame, callee, given)
        case Instance(name=name) if library.layer(name) and aliasing.is_layer_known(name):
            site = frame.site(given.node)  # only an annotation says what it is
            made = frame.analysis.eager.new(External(name), Arguments(exact=False), site)
            if "inplace" not in made.state.layer_arguments:
                return torch_calls.layer(frame, callee, made, given)
        case Class():
            return _instantiate(frame, known, given)
    return unknown(frame, given, callee)


def unknown(frame: "Evaluator", given: Given, callee: Value = NOTHING, known: Known = ANY) -> Value:
    """A call of code that is not followed."""
    values = given.values
    frame.read(values, given.node)
    names = [_name(frame, given.node, callee)] if frame.analysis.is_exhaustive else [""]
    frame.lose(names, *values, *[callee] * (not isinstance(callee.known, Object)))
    return frame.derived(frame.unknown(given.node, known), values, Gradient.NONE)


def _name(frame: "Evaluator", node: tree.Node, callee: Value) -> str:
    """What the user knows a callee by."""
    if isinstance(callee.known, External):
        return callee.known.name.removeprefix("builtins.")
    match callee.refs:
        case [Ref(memory=Memory(origin="argument", key=str(), name=name))]:
            if not isinstance(callee.known, Member):
                return name
    func = node.func if isinstance(node, tree.Call) else node
    return " ".join(frame.text(func).split())[-_LONGEST_NAME:]


def _external(frame: "Evaluator", name: str, given: Given) -> Value | None:
    owner, _, last = name.rpartition(".")
    if name == "builtins.super":
        return _super(frame)
    if library.layer(name):
        made = frame.analysis.eager.call(External(name), given.known, frame.site(given.node))
        frame.escape(*given.values)
        return frame.unknown(given.node, made)
    if (
        given.positional
        and isinstance(made := given.positional[0].known, Object)
        and library.layer(owner)
    ):
        rest = given.with_positional(*given.positional[1:])
        return _module_method(frame, given.positional[0], made, last, rest)
    if owner == TENSOR.name and given.positional and (behaviour := aliasing.method(last)):
        return torch_calls.method(frame, last, behaviour, given)
    if name.startswith("torch.") and "jit" not in name and (behaviour := aliasing.function(name)):
        return torch_calls.function(frame, name, behaviour, given)
    return builtin_calls.function(frame, name, given)


def _super(frame: "Evaluator") -> Value | None:
    function = frame.scope
    if isinstance(function, Function) and function.owner and function.node.parameters:
        receiver = frame.state.variables.get(function.node.parameters[0].name)
        if receiver and isinstance(receiver.known, Object):
            return receiver.known_as(Super(receiver.known, function.owner))
    return None


def _closure(frame: "Evaluator", callee: Value, closure: Closure, given: Given) -> Value:
    """Within the function that made it, a closure sees the variables as they are now."""
    is_local = closure.scope is frame.scope
    captured = {}
    for name, known in closure.variables.items():
        value = (
            frame.state.variables.get(name) if is_local else frame.load(callee, f".{name}", known)
        )
        if value is not None and value is not NOTHING:
            captured[name] = value
    node = closure.node
    scope = closure.scope.define(node) if isinstance(node, tree.FunctionDef) else closure.scope
    result = binding.call(frame, scope, node, given, captured)
    for statement in scope.statements if is_local and scope is not frame.scope else ():
        for name in statement.names if isinstance(statement, tree.Simple) else ():  # `nonlocal`
            frame.escape(captured.get(name, NOTHING))
            frame.state.variables[name] = frame.unknown((given.node, name))
    return result


def _instantiate(frame: "Evaluator", cls: Class, given: Given) -> Value:
    made = frame.analysis.eager.call(cls, given.known, frame.site(given.node))
    if is_enum(cls):
        return frame.unknown(given.node, made)
    is_record = "dataclasses.dataclass" in cls.decorators and cls.member("__post_init__") is None
    if not (is_record or is_named_tuple(cls)):
        constructor = _sole_constructor(cls) if frame.analysis.is_exhaustive else None
        if constructor and isinstance(made, Object):
            value = frame.box(given.node, "object", {}).known_as(made)
            call(
                frame,
                Value(constructor),
                given.with_positional(value, *given.positional),
            )
            return value
        return unknown(frame, given, known=made if isinstance(made, Object) else ANY)
    fields = {name: given.get(n, name) or Value() for n, name in enumerate(record_fields(cls))}
    if is_record:
        contents: Contents = {f".{name}": value for name, value in fields.items()}
        return frame.box(given.node, "object", contents).known_as(instances_of(cls))
    return frame.box(given.node, "tuple", dict(enumerate(fields.values()))).known_as(made)


def _sole_constructor(cls: Class) -> Function | None:
    """Its `__init__`, if that does all that making an instance does."""
    is_own = all(isinstance(base, Class) and not base.decorators for base in cls.mro)
    return found if is_own and isinstance(found := cls.member("__init__"), Function) else None


def _module(frame: "Evaluator", module: Value, made: Object, given: Given) -> Value:
    """Call a module, with the hooks that its constructor or its parent's registered."""
    hooks = made.state.hooks if made.built or isinstance(made.cls, Class) else []
    if not hooks:
        return _forward(frame, module, made, given)

    def hooked(is_before: bool, *more: Value) -> Iterable[Value]:
        for hook in (hook for before, hook, _ in hooks if before == is_before):
            inputs = frame.box(given.node, "tuple", dict(enumerate(given.positional)))
            yield call(frame, _held(frame, hook), Given(given.node, [module, inputs, *more]))

    if replaced := [value for value in hooked(True) if value.known is not None]:
        frame.escape(*given.values, *replaced)
        given = given.with_positional(
            *(frame.unknown((given.node, n)) for n in range(len(given.positional)))
        )
    result = _forward(frame, module, made, given)
    replaced = [value for value in hooked(False, result) if value.known is not None]
    return join((result, *replaced)).at_most(Certainty.POSSIBLE) if replaced else result


def _held(frame: "Evaluator", hook: Known) -> Value:
    """A hook that is a method of a module at hand keeps its results in that module."""
    if isinstance(hook, Partial) and hook.is_method:
        for value in frame.state.variables.values():
            if value.known is hook.arguments.positional[0]:
                return value.known_as(hook)
    return frame.unknown(hook, hook)


def _forward(frame: "Evaluator", module: Value, made: Object, given: Given) -> Value:
    if isinstance(made.cls, External):
        return _module_method(frame, module, made, "forward", given)
    return call(frame, frame.member(module, "forward", given.node), given)


def _module_method(
    frame: "Evaluator", module: Value, made: Object, name: str, given: Given
) -> Value:
    """A method that torch defines."""
    name, cls = name.rpartition(".")[2], next(iter(made.torch_classes), "")
    if name == "__call__":
        return _module(frame, module, made, given)
    if name == "forward" and cls == "torch.nn.Sequential":
        return _sequential(frame, module, given)
    if name == "forward" and aliasing.is_layer_known(cls):
        return torch_calls.layer(frame, module, made, given)
    if name in containers.METHODS and is_container(made):
        return containers.method(frame, module, name, given)
    if name == "children" and is_container(made) and not containers.is_mapping(module):
        return containers.sequence(frame, given.node, "list", containers.elements(frame, module))
    if name in ("parameters", "buffers"):
        return frame.box(given.node, "list", {...: frame.load(module, ..., TENSOR)})
    if name == "register_buffer" and len(given.positional) > 1:
        frame.store(module, f".{given.positional[0].known}", given.positional[1])
        return Value(None)
    return unknown(frame, given)


def _is_slice_of_layers(frame: "Evaluator", callee: Value) -> bool:
    held = containers.own_contents(frame, callee) if containers.is_sequence(callee) else None
    return held is not None and not any(map(containers.is_sequence, held.values()))


def _sequential(frame: "Evaluator", module: Value, given: Given) -> Value:
    children = containers.elements(frame, module)
    held = "<sequential>", given.node.start
    frame.state.variables[str(held)] = given.get(0, "input") or Value()

    def body(child: Value) -> bool:
        value = frame.state.variables.pop(str(held))
        frame.state.variables[str(held)] = call(
            frame, child, Given(given.node, [value], sources=given.sources, is_used=given.is_used)
        )
        return True

    if children.exact:
        for child in children.values:
            body(child)
    else:
        frame.repeat(children, body)
    return frame.state.variables.pop(str(held))
