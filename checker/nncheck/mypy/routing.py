"""The entry point: route the names that mypy asks about to their callbacks."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from mypy.checker_state import checker_state
from mypy.nodes import TypeInfo, Var
from mypy.options import Options
from mypy.plugin import (
    AttributeContext,
    ClassDefContext,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
    Plugin,
    ReportConfigContext,
)
from mypy.types import FunctionLike, Instance, NoneType, Type

from nncheck.facts import names
from nncheck.mypy import (
    attributes,
    calls,
    choices,
    classes,
    constructors,
    handouts,
    hooks,
    optional,
    origins,
    registered,
    sequential,
)
from nncheck.mypy.contents import not_callable
from nncheck.mypy.filters import ErrorFilter
from nncheck.mypy.modules import alternatives, framework_of
from nncheck.mypy.notes import is_refined
from nncheck.mypy.overrides import CALL_METHODS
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
_STUBS_MARK = f"{names.TORCH.module.rpartition('.')[0]}._Call"  # only nncheck's stubs define it
_REFINEMENTS: dict[str, constructors.Refinement] = {
    names.SCRIPT: constructors.scripted,
    **dict.fromkeys(names.POOLS_WITH_INDICES, constructors.pool),
    **dict.fromkeys(names.LAYERS_WITH_BIAS | names.NORMALIZATIONS, constructors.layer),
    **{each.sequential: constructors.sequential for each in names.FRAMEWORKS},
    **{each.module_list: constructors.module_list for each in names.FRAMEWORKS},
    **{each.module_dict: constructors.module_dict for each in names.FRAMEWORKS},
}
_HOOK_KINDS = [("forward_hook", False), ("forward_pre_hook", True)]
_SIGNATURE_HOOKS: dict[str, Callable[[MethodSigContext], FunctionLike]] = {
    "forward": calls.scripted_forward,
    **{f"register_{kind}": partial(hooks.check_hook, is_pre) for kind, is_pre in _HOOK_KINDS},
}
_GLOBAL_HOOKS = {
    f"{each.module.rpartition('.')[0]}.register_module_{kind}": partial(
        hooks.check_global_hook, each, is_pre
    )
    for each in names.FRAMEWORKS
    for kind, is_pre in _HOOK_KINDS
}
_ITERATORS = frozenset({"builtins.enumerate", "builtins.reversed", "builtins.zip"})
_CALLS_WITHOUT_FORWARD = frozenset(
    f"{container}.__call__"
    for each in names.FRAMEWORKS
    for container in (each.module_list, each.module_dict, each.parameter_list, each.parameter_dict)
)
_DECIDED_BY_NAME = (
    "_is_handed_out",
    "_module_class",
    "get_function_hook",
    "get_function_signature_hook",
    "get_method_hook",
    "get_method_signature_hook",
)


class ModulePlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._indexes = FileIndexes()
        self._errors = ErrorFilter(self._indexes)
        self._method_hooks: dict[str, Callable[[MethodContext], Type]] = {
            **dict.fromkeys(CALL_METHODS, choices.call_result),
            **dict.fromkeys(["append", "extend", "insert"], constructors.changed_container),
            "__getitem__": sequential.item,
            "__iter__": sequential.iterator,
            **dict.fromkeys(REGISTER_METHODS, registered.narrow_after_registering),
        }
        self._is_handed_out: handouts.HandoutSearch = handouts.is_handed_out
        # mypy asks at every call and attribute. Only under the daemon can an answer change.
        if not options.fine_grained_incremental:
            vars(self).update({name: cache(getattr(self, name)) for name in _DECIDED_BY_NAME})

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        return _SOURCE_DIGEST

    def _lacks_stubs(self, name: str) -> bool:
        """Whether the name is torch's and the stubs are off. mypy's own answers then stand."""
        is_torch = name.partition(".")[0] == names.TORCH.package
        return is_torch and not self.lookup_fully_qualified(_STUBS_MARK)

    def _class_named(self, fullname: str) -> TypeInfo | None:
        symbol = self.lookup_fully_qualified(fullname) if "." in fullname else None
        return node if symbol and isinstance(node := symbol.node, TypeInfo) else None

    def _module_class(self, fullname: str) -> TypeInfo | None:
        info = self._class_named(fullname)
        framework = framework_of(info) if info else None
        if not framework or self._lacks_stubs(framework.package):
            return None
        if checker := checker_state.type_checker:
            self._errors.watch(checker.msg.errors)
        return info

    def get_customize_class_mro_hook(
        self, fullname: str
    ) -> Callable[[ClassDefContext], None] | None:
        # This hook comes before the class body is analysed, and the base-class hook after it.
        info = self._class_named(fullname)
        if not info or not (framework := framework_of(info)):
            return None
        if self._lacks_stubs(framework.package):
            return classes.note_missing_stubs
        return partial(classes.declare_names, self._indexes, self._errors)

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        if fullname == classes.FILL_IN:
            return partial(classes.fill_in_types, self._indexes)
        if fullname == "builtins.sum":
            return partial(origins.summed, self._indexes)
        if fullname in _ITERATORS:
            return sequential.wrapped_iterator
        refinement = _REFINEMENTS.get(fullname)
        if not (refinement or fullname == names.COMPILE) or self._lacks_stubs(fullname):
            return None
        if refinement:
            return partial(constructors.construct, refinement, self._indexes)
        return constructors.compiled

    def get_function_signature_hook(
        self, fullname: str
    ) -> Callable[[FunctionSigContext], FunctionLike] | None:
        hook = _GLOBAL_HOOKS.get(fullname)
        return hook if hook and not self._lacks_stubs(fullname) else None

    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        owner, _, method = fullname.rpartition(".")
        hook = _SIGNATURE_HOOKS.get(method)
        return hook if hook and self._module_class(owner) else None

    def get_method_hook(self, fullname: str) -> Callable[[MethodContext], Type] | None:
        owner, _, method = fullname.rpartition(".")
        hook = self._method_hooks.get(method)
        if not hook or not self._module_class(owner):
            return None
        if fullname in _CALLS_WITHOUT_FORWARD:
            return partial(not_callable, self._indexes)
        return hook

    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        owner, _, name = fullname.rpartition(".")
        if not (info := self._module_class(owner)):
            return None
        symbol = info.names.get(name)
        if not symbol:
            if owner not in _MODULES:  # a subclass's own `__getattr__`
                return None
            return partial(attributes.undeclared, name, self._indexes, self._is_handed_out)
        if name == "__call__" and owner in _MODULES:
            symbol.implicit = True  # mypy then leaves the descriptor alone.
            return calls.like_forward
        if name in ("weight", "bias") and owner.partition(".")[0] in _PACKAGES:
            return partial(attributes.optional_parameter, name)
        variable, hook = symbol.node, None
        if isinstance(variable, Var) and variable.is_inferred and (typ := variable.type):
            if isinstance(typ, Instance) and not (typ.extra_attrs or typ.args):
                return None  # by far the most common
            for stored in alternatives([typ]):
                if isinstance(stored, Instance) and is_refined(stored):
                    hook = partial(attributes.stored_layer, variable, self._indexes)
                elif symbol.plugin_generated and isinstance(stored, NoneType):
                    return partial(optional.read_optional, variable, self._indexes)
        return hook


def plugin(version: str) -> type[Plugin]:
    return ModulePlugin
