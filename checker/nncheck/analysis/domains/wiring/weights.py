"""Whether a module has weights, and which modules it holds."""

from collections.abc import Collection, Iterator

from nncheck.analysis.domains.wiring.model import wire_of
from nncheck.analysis.python import operations
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import Object, Value, options
from nncheck.facts import wiring

_MOST_MODULES = 40


def descendants(module: Object, ignored: Collection[Value] = ()) -> Iterator[Object]:
    """Itself and the modules that it registers, the nearest first. Each is built in its turn."""
    found = [module]
    for each in found:
        yield each
        held = (option for value in each.state.attributes.values() for option in options(value))
        if len(found) < _MOST_MODULES:
            modules = (value for value in held if isinstance(value, Object) and value.is_module)
            found += [child for child in modules if child not in found and child not in ignored]


def registered(*modules: Value) -> set[Object]:
    """These modules and all that they register. For one not yet built, all its arguments."""
    pending, found = list(modules), set[Object]()
    for each in pending:
        if isinstance(each, Object) and each.is_module and each not in found:
            found.add(each)
            given = reachable(*each.arguments.positional, *each.arguments.named.values())
            held = each.state.attributes.values() if each.built else given
            pending += [option for value in held for option in options(value)]
    return found


def has_weights(module: Object, ignored: Collection[Value] = ()) -> bool:
    """Whether it is shown to have a parameter, at least when it is built in some way."""
    return module.is_module and any(map(_has_own_weights, descendants(module, ignored)))


def _has_own_weights(module: Object) -> bool:
    name = module.torch_classes[0]
    if any(map(_is_parameter, module.state.attributes.values())):
        return True
    if not wiring.may_have_weights(name):
        return False
    flag = wiring.weights_flag(name)
    return flag is None or bool(operations.truth(module.state.layer_arguments.get(*flag)))


def _is_parameter(value: Value) -> bool:
    return wire_of(value).role == "parameter"


def drops(module: Object, ignored: Collection[Value] = ()) -> bool:
    """Whether it is or holds a dropout layer whose rate may be above zero."""
    return module.is_module and any(
        wiring.DROPOUT_LAYER in each.torch_classes and each.state.layer_arguments.get("p") != 0
        for each in descendants(module, ignored)
    )
