"""Judge one attribute of a module, by its value and by what the class's source does with it."""

import ast
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor
from torch.nn import Module, Parameter

from nncheck.facts.runtime import HOOK_TABLES, MEMBER_TABLES
from nncheck.findings.finding import Severity
from nncheck.runtime.census import CONTAINERS, DICTS, held_by, tree
from nncheck.runtime.class_code import ClassCode, Setting
from nncheck.runtime.journal import Fault
from nncheck.runtime.wiring.mixing import meets_input
from nncheck.runtime.wiring.registry import Registry, weights_of

CODES = frozenset(
    {"module-unregistered", "module-untrained", "module-parameter-copy", "module-plain-tensor"}
)
_BOOKKEEPING = frozenset({*MEMBER_TABLES, *HOOK_TABLES})
_CONVERTERS = ("_apply", "to", "cuda")
_LISTERS = ("parameters", "named_parameters", "state_dict")
_MOST_NODES = 8


def suspects(module: Module, settled: Container[str]) -> Iterator[str]:
    """The attributes that are tensors, or plain containers of layers or parameters."""
    for name, value in list(vars(module).items()):
        if name not in _BOOKKEEPING and name not in settled:
            is_filled = type(value) in CONTAINERS and value
            if issubclass(type(value), Tensor) or (is_filled and _parts(value)):
                yield name


def _parts(container: object) -> list[Module | Parameter]:
    return [item for _, item in held_by(container) if isinstance(item, Module | Parameter)]


@dataclass(frozen=True)
class Attribute:
    owner: Module
    name: str
    code: ClassCode

    @property
    def value(self) -> object:
        return vars(self.owner)[self.name]

    @cached_property
    def setting(self) -> Setting | None:
        """The constructor's last assignment that could have given the value."""
        settings = self.code.settings(self.name, self.code.constructor)
        possible = [each for each in settings if not _gives_something_else(each.value)]
        return possible[-1] if possible else None

    @property
    def is_replaced_later(self) -> bool:
        """As a cache is, or a tensor that a method moves."""
        later = [each for each in self.code.methods if each not in self.code.constructor]
        return bool(self.code.settings(self.name, [*later, *self.code.reached_from("forward")]))

    def class_defines(self, *names: str) -> bool:
        return any(method.node.name in names for method in self.code.methods)

    def class_calls(self, *names: str) -> bool:
        return any(method.calls(*names) for method in self.code.methods)

    def fault(self, code: str, problem: str, hint: str, severity: Severity = "warning") -> Fault:
        assert self.setting is not None
        message = f"`{self.name}` {problem}"
        return Fault(self.setting.place, code, message, hint, severity=severity)


def _gives_something_else(value: ast.expr | None) -> bool:
    match value:
        case ast.Constant():
            return True
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name.startswith(("Module", "Parameter", "Sequential", "Identity"))
    return False


def fault_of(attribute: Attribute, registry: Registry) -> Fault | None:
    if attribute.setting is None:
        return None
    if not isinstance(tensor := attribute.value, Tensor):
        return _unregistered(attribute, attribute.setting, registry)
    if isinstance(tensor, Parameter) or attribute.is_replaced_later:
        return None
    if tensor.requires_grad:
        return _untrained(attribute, attribute.setting, tensor, registry)
    return _plain_tensor(attribute, tensor)


def _unregistered(attribute: Attribute, setting: Setting, registry: Registry) -> Fault | None:
    parts = _parts(attribute.value)
    if attribute.class_defines(*_LISTERS) or _is_hidden_on_purpose(attribute, setting, len(parts)):
        return None
    # A parent is only referred to. A layer in evaluation mode was put there by hand, as a teacher
    # is, since `eval()` does not reach it.
    layers = [
        part
        for part in parts
        if isinstance(part, Module) and part.training and id(attribute.owner) not in tree(part)
    ]
    kind = "Dict" if type(attribute.value) in DICTS else "List"
    if registry.orphans(weights_of(tree(*layers).values()), layers):
        what, remedy = "layers", f"nn.Module{kind}"
    elif not any(method.calls(*_LISTERS) for method in attribute.code.constructor) and (
        registry.orphans(part for part in parts if isinstance(part, Parameter))
    ):
        what, remedy = "parameters", f"nn.Parameter{kind}"
    else:
        return None
    return attribute.fault(
        "module-unregistered",
        f"is a plain {type(attribute.value).__name__}, so its {what} are not trained or saved",
        f"Use `{remedy}`.",
        "error",
    )


def _is_hidden_on_purpose(attribute: Attribute, setting: Setting, parts: int) -> bool:
    """As in `[copy]` or `{"left": left, "right": right}`: the usual ways not to own a module."""
    given = {each.arg for each in setting.method.parameters}
    match setting.value:
        case ast.List(items) | ast.Tuple(items) | ast.Dict(values=items) if items:
            is_wrapper = len(items) == parts == 1 and not isinstance(setting.value, ast.Dict)
            if is_wrapper and not _builds_a_layer(attribute, items[0]):
                return True
            return any(_is_among(item, given) for item in items)
        case (ast.Name() as passed) | ast.Call(ast.Name("list" | "tuple" | "dict"), [passed]):
            return _is_among(passed, given) and attribute.class_calls("no_grad", "inference_mode")
    return False


def _builds_a_layer(attribute: Attribute, node: ast.expr) -> bool:
    """Whether the only part is one of torch's own, and this is a call of its class."""
    (part,) = _parts(attribute.value)
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name == type(part).__name__ and type(part).__module__.startswith("torch.")
    return False


def _is_among(node: ast.expr, names: Container[str]) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in names


def _untrained(
    attribute: Attribute, setting: Setting, tensor: Tensor, registry: Registry
) -> Fault | None:
    if attribute.class_defines(*_LISTERS):
        return None
    if tensor.is_leaf:
        # A tensor that was passed in is its caller's, and a point to differentiate at is no weight.
        given = {each.arg for each in setting.method.parameters}
        is_lent = setting.value is None or _is_among(setting.value, given)
        if is_lent or attribute.class_calls("grad") or not registry.orphans([tensor]):
            return None
        problem = "requires grad but is not an `nn.Parameter`, so it is not trained or saved"
        return attribute.fault("module-untrained", problem, "Wrap it in `nn.Parameter`.")
    source = _sole_source(tensor)
    if source is None or not setting.method.calls("Parameter") or not registry.orphans([source]):
        return None
    problem = "is a copy of an `nn.Parameter`, so it is not trained or saved"
    hint = "Convert the tensor first, and make `nn.Parameter` the last step."
    return attribute.fault("module-parameter-copy", problem, hint, "error")


def _sole_source(tensor: Tensor) -> Parameter | None:
    """The parameter that a tensor was made from, if there is just one."""
    node: Any = tensor.grad_fn  # Any: autograd's nodes are made at run time
    for _ in range(_MOST_NODES):
        inputs = [each for each, _ in node.next_functions if each is not None]
        if len(inputs) != 1:
            break
        node = inputs[0]
    source = getattr(node, "variable", None)
    return source if isinstance(source, Parameter) else None


def _plain_tensor(attribute: Attribute, tensor: Tensor) -> Fault | None:
    if not tensor.dim() or attribute.class_defines(*_CONVERTERS):
        return None
    if not meets_input(attribute.code, attribute.name, tensor.dim(), tensor.is_floating_point()):
        return None
    return attribute.fault(
        "module-plain-tensor",
        "is neither a parameter nor a buffer, so `to()` leaves it behind",
        "Use `register_buffer`, with `persistent=False` to keep it out of checkpoints.",
    )
