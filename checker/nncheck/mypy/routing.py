"""The entry point: route the names that mypy asks about to their callbacks."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mypy.nodes import TypeInfo, Var
from mypy.options import Options
from mypy.plugin import (
    AttributeContext,
    ClassDefContext,
    FunctionContext,
    MethodContext,
    MethodSigContext,
    Plugin,
    ReportConfigContext,
)
from mypy.types import FunctionLike, Instance, NoneType, Type

from nncheck.facts import names
from nncheck.mypy import attributes, classes, constructors, elements, hooks, registered, sequential
from nncheck.mypy.contents import is_refined, not_callable
from nncheck.mypy.modules import alternatives, framework_of
from nncheck.mypy.reading import REGISTER_METHODS, FileIndexes

# mypy watches only a plugin's entry file for changes that outdate its cache.
_SOURCE_DIGEST = hashlib.sha256(
    b"".join(
        path.read_bytes()
        for path in [Path(names.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
    )
).hexdigest()

_MODULES = frozenset(framework.module for framework in names.FRAMEWORKS)
_PACKAGES = frozenset(framework.package for framework in names.FRAMEWORKS)
_REFINEMENTS: dict[str, constructors.Refinement] = {
    names.SCRIPT: constructors.scripted,
    **dict.fromkeys(names.POOLS_WITH_INDICES, constructors.pool),
    **dict.fromkeys(names.LAYERS_WITH_BIAS | names.NORMALIZATIONS, constructors.layer),
    **{each.sequential: constructors.sequential for each in names.FRAMEWORKS},
    **{each.module_list: constructors.module_list for each in names.FRAMEWORKS},
    **{each.module_dict: constructors.module_dict for each in names.FRAMEWORKS},
}
_SIGNATURE_HOOKS: dict[str, Callable[[MethodSigContext], FunctionLike]] = {
    "__call__": constructors.scripted_signature,
    "forward": constructors.scripted_signature,
    "register_forward_hook": partial(hooks.check_hook, is_pre_hook=False),
    "register_forward_pre_hook": partial(hooks.check_hook, is_pre_hook=True),
}
_METHOD_HOOKS: dict[str, Callable[[MethodContext], Type]] = {
    "__call__": sequential.call_result,
    "forward": sequential.call_result,
    **dict.fromkeys(["append", "extend", "insert"], constructors.changed_container),
    **dict.fromkeys(REGISTER_METHODS, registered.narrow_after_registering),
}
_IDENTITY_CALLS = frozenset(f"{each.identity}.__call__" for each in names.FRAMEWORKS)
_CALLS_WITHOUT_FORWARD = frozenset(
    f"{container}.__call__"
    for each in names.FRAMEWORKS
    for container in (each.module_list, each.module_dict, each.parameter_list, each.parameter_dict)
)


class ModulePlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._indexes = FileIndexes()

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        return _SOURCE_DIGEST

    def _module_class(self, fullname: str) -> TypeInfo | None:
        symbol = self.lookup_fully_qualified(fullname) if "." in fullname else None
        info = symbol.node if symbol else None
        return info if isinstance(info, TypeInfo) and framework_of(info) else None

    def get_customize_class_mro_hook(
        self, fullname: str
    ) -> Callable[[ClassDefContext], None] | None:
        # This hook comes before the class body is analysed, and the base-class hook after it.
        if self._module_class(fullname):
            return partial(classes.declare_names, self._indexes)
        return None

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        if refinement := _REFINEMENTS.get(fullname):
            return partial(constructors.construct, refinement, self._indexes)
        if fullname == classes.FILL_IN:
            return partial(classes.fill_in_types, self._indexes)
        return constructors.compiled if fullname == names.COMPILE else None

    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        owner, _, method = fullname.rpartition(".")
        hook = _SIGNATURE_HOOKS.get(method)
        return hook if hook and self._module_class(owner) else None

    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        if fullname in _CALLS_WITHOUT_FORWARD:
            return not_callable
        if fullname in _IDENTITY_CALLS:
            return sequential.call_on_union
        owner, _, method = fullname.rpartition(".")
        hook = _METHOD_HOOKS.get(method)
        if method in ("__getitem__", "__iter__"):
            hook = partial(elements.taken, self._indexes)
        return hook if hook and self._module_class(owner) else None

    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        owner, _, name = fullname.rpartition(".")
        if not (info := self._module_class(owner)):
            return None
        symbol = info.names.get(name)
        if not symbol:
            is_fallback = owner in _MODULES  # and not a subclass's own `__getattr__`
            return partial(attributes.undeclared, name, self._indexes) if is_fallback else None
        if name in ("weight", "bias") and owner.partition(".")[0] in _PACKAGES:
            return partial(attributes.optional_parameter, name)
        variable = symbol.node
        if isinstance(variable, Var) and variable.is_inferred and variable.type:
            stored = alternatives([variable.type])
            if symbol.plugin_generated and NoneType() in stored:
                return partial(registered.read_optional, variable, self._indexes)
            if any(isinstance(each, Instance) and is_refined(each) for each in stored):
                return partial(attributes.stored_layer, variable, self._indexes)
        return None


def plugin(version: str) -> type[Plugin]:
    return ModulePlugin
