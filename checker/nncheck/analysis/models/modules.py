"""The methods of `nn.Module` and of torch's layers, and the functions that take modules."""

from collections.abc import Iterator

from nncheck.analysis.index.contents import index
from nncheck.analysis.models import tensors
from nncheck.analysis.models.containers import viewed
from nncheck.analysis.models.table import UNMODELLED, models
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python import operations
from nncheck.analysis.python.calls import Calls
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_container, is_dict_container, is_module
from nncheck.analysis.python.values import (
    NOTHING,
    Closure,
    Items,
    Object,
    Partial,
    Table,
    Value,
    either,
    is_live,
    options,
)
from nncheck.facts import aliasing, library
from nncheck.facts.script_limits import HOOKING_WRAPPERS
from nncheck.source import tree
from nncheck.types import ANY, BOOL, INT, STR, TENSOR

MODULE = "torch.nn.Module"
_MOST_DESCENDANTS = 200


def layer_attribute(owner: Object, name: str) -> Value:
    """An attribute that one of torch's constructors sets."""
    layer = library.layer(owner.torch_classes[0]) if owner.torch_classes else None
    if name == "inplace" and layer and name in layer.parameters:
        return owner.state.layer_arguments.get(name, False)
    found = BOOL if name == "training" else layer.attributes.get(name, ANY) if layer else ANY
    return found if found in (TENSOR, INT, BOOL, STR) else ANY


def _receiver(call: Call) -> tuple[Object, Call]:
    receiver, *others = call.positional
    assert isinstance(receiver, Object)
    return receiver, call.with_positional(*others)


@models(MODULE, "__init__")
def _initialise(machine: Calls, _: str, whole: Call) -> Value:
    made, call = _receiver(whole)
    cls = made.torch_classes[0]
    if cls == "torch.nn.Sequential" and not isinstance(call.get(0, "", None), Table):
        machine.extend(made, Items("list", call.positional, call.exact), call.node)
    elif is_container(made):
        source = call.get(0, "modules", next(iter(call.named.values()), None))
        if source is not None:
            _fill(machine, "update", whole.with_positional(made, source))
    elif layer := library.layer(cls):
        by_position = dict(zip(layer.parameters, call.positional, strict=False))
        unseen = {} if call.exact else dict.fromkeys(layer.parameters, ANY)
        made.state.layer_arguments = unseen | by_position | call.named
        machine.domain.initialised(made, call)
    return None


@models(MODULE, "extend update")
def _fill(machine: Calls, _: str, whole: Call) -> Value:
    owner, call = _receiver(whole)
    source = call.get(0, "modules")
    if not isinstance(source, Table) and not is_dict_container(owner):
        machine.extend(owner, machine.items(source, call.node), call.node)
        return ANY
    machine.update(table := machine.make(call.node, Table({})), source, call.node)
    for key, value in table.entries.items():
        machine.add_child(owner, key, value, call.node)
    if not table.exact:
        machine.disturb(owner)
    return ANY


@models(MODULE, "append insert")
def _append(machine: Calls, name: str, call: Call) -> Value:
    added = call.get(1 + (name == "insert"), "module")
    if name == "insert":
        machine.splice(call.positional[0], call.get(1, "index"), [added], call.node)
    else:
        machine.extend(call.positional[0], Items("list", [added]), call.node)
    return ANY


@models(MODULE, "register_buffer register_parameter add_module register_module")
def _register(machine: Calls, name: str, whole: Call) -> Value:
    receiver, call = _receiver(whole)
    keyword = {"register_buffer": "tensor", "register_parameter": "param"}.get(name, "module")
    key, value = call.get(0, "name"), call.get(1, keyword)
    is_tensor = value is ANY and keyword != "module" and machine.guess is not None
    machine.add_child(receiver, key, TENSOR if is_tensor else value, call.node)
    if name == "register_buffer" and isinstance(key, str):
        receiver.state.buffers.add(key)
    return None


@models(MODULE, "register_forward_hook register_forward_pre_hook __setattr__ pop")
def _changed(machine: Calls, name: str, whole: Call) -> Value:
    receiver, call = _receiver(whole)
    if receiver.prototype:
        return UNMODELLED
    if name.endswith("hook"):
        receiver.state.hooks.append(("pre" in name, call.get(0, "hook"), call.site))
    elif name == "pop":
        machine.splice(receiver, call.get(0, "key"), [], call.node)
    else:
        machine.disturb(receiver)
    return ANY


@models(MODULE, "eval train to cpu cuda float double half bfloat16 type requires_grad_")
def _itself(machine: Calls, _: str, call: Call) -> Value:
    return call.positional[0]


@models(MODULE, "keys values items children named_children")
def _listed(machine: Calls, name: str, call: Call) -> Value:
    if not is_container(_receiver(call)[0]):
        return _descendants(machine, name, call) if name.endswith("children") else UNMODELLED
    return viewed(machine, {"children": "values", "named_children": "items"}.get(name, name), call)


@models(MODULE, "parameters buffers")
def _tensors(machine: Calls, _: str, call: Call) -> Value:
    place = _receiver(call)[0].members.place
    return Items("iterator", [machine.opened_part(place, ..., TENSOR)], False) if place else ANY


@models(MODULE, "modules named_modules apply")
def _descendants(machine: Calls, name: str, whole: Call) -> Value:
    """To list them builds them all, which is worth it only for code that sets their attributes."""
    receiver, call = _receiver(whole)
    visit = call.get(0, "fn")
    function = visit.callee if isinstance(visit, Partial) else visit
    if isinstance(function, Closure) and isinstance(function.node, tree.FunctionDef):
        function = function.scope.define(function.node)
    scope = function if name == "apply" else call.site.scope
    if name == "apply" and isinstance(function, Closure):  # a lambda
        scope = function.scope
    if receiver.prototype or not (isinstance(scope, Function) and _sets_attributes(scope)):
        return UNMODELLED
    found: list[Value] = [receiver]
    for module in found:
        is_wanted = module is receiver or not name.endswith("children")
        if isinstance(module, Object) and is_wanted and len(found) < _MOST_DESCENDANTS:
            held = (option for v in module.state.attributes.values() for option in options(v))
            found += [child for child in held if is_module(child) and child not in found]
    found = found[name.endswith("children") :]
    if name == "apply":
        for module in found:
            machine.call(visit, Call([module], site=call.site, is_used=False))
        return receiver
    keys = {id(v): key for key, v in receiver.state.attributes.items() if name == "named_children"}
    pairs: list[Value] = [Items("tuple", [keys.get(id(m), STR), m]) for m in found]
    return Items("iterator", pairs if "named" in name else found)


def _sets_attributes(function: Function) -> bool:
    """Whether it sets a setting of a variable other than its receiver, or one by name."""
    own = (
        function.node.parameters[0].name
        if function.has_receiver and function.node.parameters
        else ""
    )
    stored = (target for target in index(function).targets if isinstance(target, tree.Attribute))
    callees = (function.external_name(call.func) for call in index(function).outer_calls)
    return "builtins.setattr" in callees or any(
        isinstance(t.value, tree.Name) and t.value.id != own and t.attr != "requires_grad"
        for t in stored
    )


@models(MODULE, "__call__")
def _call(machine: Calls, _: str, whole: Call) -> Value:
    """A sound domain also follows the hooks that its constructor, or its parent's, registered."""
    if isinstance(whole.positional[0], Items):
        return _sequential(
            machine, whole.positional[0], whole.with_positional(*whole.positional[1:])
        )
    module, call = _receiver(whole)
    hooks = module.model.state.hooks if machine.domain.is_sound else []

    def hooked(is_before: bool, *more: Value) -> Iterator[Value]:
        for number, (before, hook, _) in enumerate(hooks):
            if before == is_before and (place := module.members.place):
                inputs = machine.make(call.node, Items("tuple", call.positional))
                own = machine.opened_part(place, f"<hook {number}>", hook)
                yield machine.call(own, Call([module, inputs, *more], site=call.site))

    if replaced := [value for value in hooked(True) if value is not None]:
        machine.domain.escape(*call.values, *replaced)
        call = call.with_positional(
            *(machine.unknown((call.node, n)) for n in range(len(call.positional)))
        )
    result = machine.call(machine.attribute(module, "forward", call.node), call)
    replaced = [value for value in hooked(False, result) if value is not None]
    return machine.possible(either((result, *replaced))) if replaced else result


@models(MODULE, "forward")
def _forward(machine: Calls, _: str, whole: Call) -> Value:
    module, call = _receiver(whole)
    cls = module.torch_classes[0]
    module.state.was_called = True
    if cls == "torch.nn.Sequential":
        return _sequential(machine, module, call)
    layer = library.layer(cls)
    if layer is None or not aliasing.is_layer_known(cls):
        return machine.unfollowed(module, call)
    known: Value = ANY
    if cls == "torch.nn.Identity":
        known = call.get(0, "input")
    elif "forward" in layer.methods:
        flag = operations.truth(module.model.state.layer_arguments.get("return_indices", False))
        tables = [layer.methods] * (not flag) + [layer.methods_with_indices] * (flag is not False)
        known = either(tensors.result(table.get("forward", ()), call, None) for table in tables)
    return machine.domain.layer(module, call, known)


def _sequential(machine: Calls, module: Value, call: Call) -> Value:
    layers, variables = machine.items(module, call.node), machine.frame.variables
    name = f"<sequential {len(variables)}>"  # as a variable, it is joined where paths meet
    variables[name] = call.get(0, "input", call.rest if call.rest is not NOTHING else ANY)
    # An observer is not to take the arguments of the whole for those of a layer.
    site = (
        call.site
        if machine.summarises
        else Site(call.site.scope, tree.Node(call.node.start, call.node.end))
    )

    def body(layer: Value) -> bool:
        inner = Call(
            [variables.pop(name)],
            site=site,
            is_used=call.is_used or not machine.summarises,
            sources=call.sources,
        )
        variables[name] = machine.call(layer, inner)
        return True

    machine.repeat(layers, body, is_whole=layers.exact or not machine.summarises)
    value = variables.pop(name)
    return value if layers.exact or value == TENSOR or is_live(value) else ANY


@models("torch.jit", "script _unwrap_optional")
@models("torch", "compile")
def _converted(machine: Calls, name: str, call: Call) -> Value:
    value = call.get(0, "obj")
    if name == "script":
        machine.observer.scripted(call.site, value)
    return value if name == "script" or machine.summarises or machine.is_exact else ANY


@models("torch.nn.utils", "weight_norm spectral_norm remove_weight_norm remove_spectral_norm")
@models("torch.nn.utils.parametrizations", "weight_norm spectral_norm")
def _normed(machine: Calls, name: str, call: Call) -> Value:
    if isinstance(wrapped := call.get(0, "module"), Object) and not wrapped.prototype:
        machine.disturb(wrapped)
        callee = (
            call.site.scope.resolve(call.node.func) if isinstance(call.node, tree.Call) else None
        )
        if isinstance(callee, External) and (machine.is_exact or callee.name in HOOKING_WRAPPERS):
            wrapped.state.hooks.append((True, callee, call.site))
    return wrapped


@models("torch.utils.checkpoint", "checkpoint")
def _checkpoint(machine: Calls, _: str, call: Call) -> Value:
    if not (call.positional and (machine.summarises or machine.is_exact)):
        return ANY
    inner = call.with_positional(*call.positional[1:])
    inner.named = {key: value for key, value in call.named.items() if key != "use_reentrant"}
    return machine.call(call.positional[0], inner)


@models("torch.autograd.Function", "apply")
def _apply(machine: Calls, _: str, call: Call) -> Value:
    """Its `forward` runs without gradients. The context is taken for an instance of the class."""
    cls, *inputs = call.positional or [ANY]
    if not (machine.summarises and isinstance(cls, Class)):
        return UNMODELLED
    forward, setup = cls.member("forward"), cls.member("setup_context")
    if not isinstance(forward, Function):
        return UNMODELLED
    context = machine.blank_object(cls, call)
    with machine.domain.within():
        machine.domain.entered(tensors.NO_GRAD)
        result = machine.call(forward, call.with_positional(*[context] * (setup is None), *inputs))
        if isinstance(setup, Function):
            given = machine.make(call.node, Items("tuple", inputs))
            machine.call(setup, Call([context, given, result], site=call.site))
    return machine.domain.differentiated(
        call, result, [context.members.entries.get("to_save", NOTHING)]
    )


@models(
    "torch.autograd.Function",
    "save_for_backward mark_dirty mark_non_differentiable set_materialize_grads",
)
def _of_context(machine: Calls, name: str, call: Call) -> Value:
    if name == "save_for_backward" and call.positional:
        saved = machine.make(call.node, Items("tuple", call.values[1:]))
        machine.set_attribute(call.positional[0], "to_save", saved, call.node)
    return None
