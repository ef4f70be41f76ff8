"""Reads and writes of a module's attributes: misspelt names, and what the notes say."""

from pathlib import Path

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.messages import best_matches, format_type, pretty_seq
from mypy.plugin import AttributeContext
from mypy.types import Instance, ProperType, Type, UnionType

from nncheck.facts import names
from nncheck.facts.names import Framework
from nncheck.mypy import codes
from nncheck.mypy.choices import choices
from nncheck.mypy.handouts import HandoutSearch, package_of
from nncheck.mypy.lookahead import Lookahead
from nncheck.mypy.modules import (
    UNKNOWN,
    alternatives,
    belongs_to,
    checker_of,
    framework_of,
    instance_of,
    without_none,
)
from nncheck.mypy.notes import OPEN, UNFINISHED, is_refined, note, notes_of, plain, with_notes
from nncheck.mypy.reading import FileIndexes
from nncheck.mypy.registered import registered_type
from nncheck.mypy.sequential import layers_of
from nncheck.mypy.sites import is_self

_HARMLESS_BASES = frozenset({"builtins", "abc", "typing", "typing_extensions"})


def undeclared(
    name: str, indexes: FileIndexes, is_handed_out: HandoutSearch, ctx: AttributeContext
) -> Type:
    """An attribute that only `Module.__getattr__` can supply."""
    checker, access = checker_of(ctx.api), ctx.context
    # For a union, mypy passes all of it and does not say which member it is asking about.
    receivers = [instance_of(each) for each in without_none([ctx.type])]
    modules = [each for each in receivers if each and framework_of(each.type)]
    if len(modules) < len(receivers) or not (framework := framework_of(modules[0].type)):
        return UNKNOWN
    if len(modules) == 1 and (known := notes_of(modules[0]).get(name)):
        return known
    is_absent = all(_cannot_have(module, framework, name) for module in modules)
    if not isinstance(access, nodes.MemberExpr):
        # mypy is matching a protocol, and with Any every module would pass as Sized or Iterable.
        is_missing = is_absent or name.startswith("__")
        return checker.named_type("builtins.object") if is_missing and access.line < 0 else UNKNOWN
    ahead = Lookahead(checker, indexes.of(checker.tree))
    place = ahead.index.scope_at(access.line).place(access.expr)
    if place and (sites := ahead.index.attributes(place).get(name)):
        return registered_type(ahead, framework, sites)
    is_silenced = checker.tree.path in checker.errors.ignored_files
    if is_absent and not is_silenced and not _may_be_set_in_file(ahead, modules, access):
        packages = _packages_around(ahead, modules)
        if not any(is_handed_out(package, name) for package in packages):
            _report(checker, modules, access, on_self=is_self(place))
    return UNKNOWN


def _packages_around(ahead: Lookahead, modules: list[Instance]) -> set[Path]:
    """The packages that define these classes, this file's module classes, or their bases."""
    classes = [each.type for each in modules] + [each.info for each in ahead.index.classes]
    homes = {
        base.module_name
        for info in classes
        if info and (framework := framework_of(info))
        for base in info.mro
        if framework_of(base) and not belongs_to(framework, base)
    }
    trees = filter(None, map(ahead.checker.modules.get, homes))
    return set(filter(None, map(package_of, trees)))


def _report(
    checker: TypeChecker, modules: list[Instance], access: nodes.MemberExpr, *, on_self: bool
) -> None:
    info, name = modules[0].type, access.name
    matches = best_matches(name, {each for base in info.mro for each in base.names}, n=3)
    # A base may be used for what its subclasses elsewhere will have.
    has_forward = sum("forward" in base.names for base in info.mro) > 1
    is_base = UNFINISHED in info.names or (on_self and not has_forward)
    if matches or not is_base:
        receiver = format_type(UnionType.make_union(modules), checker.options)
        hint = f"; maybe {pretty_seq(matches, 'or')}?" if matches else ""
        checker.fail(f'{receiver} has no attribute "{name}"{hint}', access, code=codes.ATTRIBUTE)


def _cannot_have(module: Instance, framework: Framework, name: str) -> bool:
    stem, _, suffix = name.rpartition("_")
    if suffix in names.ADDED_SUFFIXES and module.type.get(stem):
        return False
    if name in names.ADDED_ATTRIBUTES or note(module, name) or module.type.get(name):
        return False
    return _has_only_declared_attributes(module, framework)


def _has_only_declared_attributes(module: Instance, framework: Framework) -> bool:
    info = module.type
    if info.fullname == framework.module or info.fallback_to_any or info.is_abstract:
        return False
    if note(module, OPEN) or any(
        map(info.has_base, (framework.module_dict, framework.parameter_dict))
    ):
        return False
    if info.has_base(framework.sequential) and layers_of(module) is None:
        return False
    # Only module classes are read, so a mixin may set anything.
    return all(
        framework_of(base) or belongs_to(framework, base) or base.module_name in _HARMLESS_BASES
        for base in info.mro
    )


def _may_be_set_in_file(
    ahead: Lookahead, modules: list[Instance], access: nodes.MemberExpr
) -> bool:
    index, name = ahead.index, access.name
    place = index.scope_at(access.line).place(access.expr)
    if name in index.probed or index.is_open(place):
        return True
    if any(index.bindings((*owner, name)) for owner in index.owners(name) if not is_self(owner)):
        return True
    for info in (each.info for each in index.classes if each.info):
        if info.get(name) and any(info.has_base(module.type.fullname) for module in modules):
            return True
    # `self.norm = nn.Identity()` on one branch makes that its type, whatever the others assign.
    variables = [access.expr, *(site.value for site in index.bindings(place) if site.value)]
    assigned = alternatives(map(ahead.assigned_type, variables))
    assigned += choices(ahead.checker, access.expr)
    return any(each and each.type.get(name) for each in map(instance_of, assigned))


def optional_parameter(name: str, ctx: AttributeContext) -> Type:
    """The `weight` or `bias` of a layer that was built with a flag such as `bias=False`."""
    layer = instance_of(ctx.type)
    known = notes_of(layer).get(name) if layer and not ctx.is_lvalue else None
    return known or ctx.default_attr_type


def stored_layer(variable: nodes.Var, indexes: FileIndexes, ctx: AttributeContext) -> Type:
    """An attribute with a refined type, which allows only for the file that defines it."""
    checker, access = checker_of(ctx.api), ctx.context
    is_changed = ctx.is_lvalue
    if isinstance(access, nodes.MemberExpr) and variable.info.module_name != checker.tree.fullname:
        index = indexes.of(checker.tree)
        place = index.scope_at(access.line).place(access)
        if not is_self(place[:-1]):
            is_changed |= bool(index.bindings(place)) or index.is_changed(place)

    def view(each: ProperType) -> Type:
        if not isinstance(each, Instance) or not is_refined(each):
            return each
        # A copy, because mypy erases the notes of the very objects that meet in a union.
        return plain(each) if is_changed else with_notes(each, notes_of(each))

    return UnionType.make_union([view(each) for each in alternatives([ctx.default_attr_type])])
