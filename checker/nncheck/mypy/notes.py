"""What the plugin knows about one module beyond its class, kept in the module's type.

Notes ride in `Instance.extra_attrs`. mypy caches them, the daemon notices when they change, and
subtyping ignores them, so a note never makes an assignment fail. A note about every instance of
a class is a symbol of that class. No name below is an identifier, so none meets a real attribute,
and each is private, so mypy does not compare it between the bases of a class.
"""

from collections.abc import Iterable, Mapping

from mypy.checker import TypeChecker
from mypy.erasetype import erase_typevars
from mypy.nodes import MDEF, SymbolTableNode, TypeInfo, Var
from mypy.server.trigger import make_trigger
from mypy.types import ExtraAttrs, Instance, ProperType, Type, get_proper_type

from nncheck.mypy.modules import UNKNOWN, belongs_to, framework_of, instance_of, without_none

LAYERS = "__nncheck-layers"  # of a Sequential
CHOICES = "__nncheck-choices-"  # before an attribute's name: all that is assigned to it
UNFINISHED = "__nncheck-unfinished"  # present where a class leaves a method to its subclasses
OPEN = "__nncheck-open"  # present where the module has attributes of unknown names
ORIGINAL = "__nncheck-original"  # the module that was scripted


def with_notes(instance: Instance, notes: Mapping[str, Type]) -> Instance:
    """A copy with these notes alone. A note named after an attribute gives that its type."""
    # mypy does not substitute type variables inside extra_attrs.
    attrs = {name: erase_typevars(typ) for name, typ in notes.items()}
    return Instance(instance.type, instance.args, extra_attrs=ExtraAttrs(attrs) if attrs else None)


def notes_of(instance: Instance) -> dict[str, Type]:
    return instance.extra_attrs.attrs if instance.extra_attrs else {}


def note(instance: Instance, name: str) -> ProperType | None:
    symbol = instance.type.get(name)
    return get_proper_type(notes_of(instance).get(name) or (symbol.type if symbol else None))


def plain(instance: Instance) -> Instance:
    """What the class alone says: no notes, and each type argument at its default."""
    defaults = [
        each.default if each.has_default() else UNKNOWN for each in instance.type.defn.type_vars
    ]
    return Instance(instance.type, defaults)


def is_refined(instance: Instance) -> bool:
    """Whether this is one of the library's own layers, known better than by its class."""
    framework = framework_of(instance.type) if instance.extra_attrs or instance.args else None
    return bool(framework and belongs_to(framework, instance.type) and instance != plain(instance))


def common(types: Iterable[Type]) -> Instance | None:
    """The one module class that all the types share, with what they agree on."""
    instances = [instance_of(each) for each in without_none(types)]
    first = instances[0] if instances else None
    if not first or not all(each and each.type is first.type for each in instances):
        return None
    if all(each == first for each in instances):
        return first
    same_arguments = all(each and each.args == first.args for each in instances)
    return with_notes(first, {}) if same_arguments else plain(first)


def declare(info: TypeInfo, name: str, typ: Type | None) -> Var:
    """Give a class an attribute, as `self.name = ...` would. mypy waits for a missing type."""
    variable = Var(name, typ)
    variable.info = info
    variable._fullname = f"{info.fullname}.{name}"
    variable.set_line(info)
    variable.is_inferred = True
    variable.is_ready = typ is not None
    info.names[name] = SymbolTableNode(MDEF, variable, implicit=True, plugin_generated=True)
    return variable


def declare_open(info: TypeInfo) -> None:
    declare(info, OPEN, UNKNOWN)


def tie_to_attribute(checker: TypeChecker, info: TypeInfo, note: str, name: str) -> None:
    """Have the daemon check the users of an attribute again when a note about it changes."""
    if checker.options.fine_grained_incremental:
        cause, effect = (make_trigger(f"{info.fullname}.{each}") for each in (note, name))
        checker.tree.plugin_deps.setdefault(cause, set()).add(effect)


def depend_on_forward(checker: TypeChecker, module: Type) -> None:
    """Check the current code again when this `forward` changes: mypy does not look into notes."""
    if instance := instance_of(module):
        checker.module_refs.update(base.module_name for base in instance.type.mro)
        if checker.options.fine_grained_incremental:
            trigger = make_trigger(f"{instance.type.fullname}.forward")
            checker.tree.plugin_deps.setdefault(trigger, set()).add(checker.tscope.current_target())
