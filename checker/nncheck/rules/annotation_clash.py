"""Report the values that contradict one annotation, and fix it where it is what must be wrong."""

from dataclasses import dataclass, field

from nncheck.analysis.index.matching import is_unknown, without_none
from nncheck.analysis.names.scopes import Function, Site
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.script.compiler import Compiler
from nncheck.facts.script_types import TUPLE, optional
from nncheck.rules import fixes
from nncheck.rules.base import Detection
from nncheck.rules.disagreement import REORDERED, is_reordered, sources
from nncheck.rules.outcome import Fix
from nncheck.rules.safety.certain import certain_type
from nncheck.rules.safety.compiling import never_compiles
from nncheck.rules.safety.results import corrects, is_certainly_false
from nncheck.rules.safety.widening import can_be_optional
from nncheck.source import tree
from nncheck.types import (
    ANY,
    FLOAT,
    INT,
    NONE,
    Instance,
    LiteralType,
    TupleType,
    Type,
    alternatives,
    is_subtype,
    spell,
    union,
)


@dataclass(slots=True)
class Sighting:
    """A value that an annotation does not allow. `verb` links what is annotated to it."""

    verb: str
    type: Type
    value: tree.Expr | None
    misplacement: str | None = None
    """A hint, if it is an argument that looks meant for another parameter."""


@dataclass
class Clash:
    annotation: Site
    code: str
    subject: str
    promised: Type
    seen: dict[Site, Sighting] = field(default_factory=dict)
    is_sure: bool = False
    """Whether one of the values is written out, and not only declared by another annotation."""


def report(compiler: Compiler, clash: Clash, results: Type) -> Detection:
    """`results` are all that the annotation's function returns."""
    verb = next(iter(clash.seen.values())).verb
    wrong = union(each.type for each in clash.seen.values() if each.verb == verb)
    message = f"{clash.subject} is annotated `{spell(clash.promised)}`, but {verb} `{spell(wrong)}`"
    site = clash.annotation
    detection = Detection(site, f"annotation-{clash.code}", message, "", covers=site)
    meant = _meant(clash.promised, wrong)
    if clash.code == "return":
        if results == wrong and contradicting(results, clash.promised, tuple_is_list=True):
            meant = wrong
        else:
            detection.severity = "warning"
    elif not clash.is_sure:
        detection.severity = "warning"
    is_settled = _is_settled(clash, meant)
    others = {} if is_settled else _other_annotations(clash)
    shown = {at: each for at, each in clash.seen.items() if each.verb != "defaults to"}
    detection.notes = [(at, f"it {s.verb} `{spell(s.type)}` here") for at, s in shown.items()]
    detection.notes += others.items()
    if hint := _hint_without_fix(clash):
        detection.hint = hint
        return detection
    detection.fix = _fix(clash, meant, is_settled and _is_safe(compiler, clash, meant))
    text = detection.fix.edits[0][2] if detection.fix else ""
    wanted = text if text.isprintable() and text else spell(meant)
    if clash.code == "argument" and not is_settled and shown:
        detection.hint = f"Check the argument first. If it is right, annotate `{wanted}`."
    elif is_reordered(clash.promised, wrong):
        detection.hint = REORDERED
    elif others:
        detection.hint = (
            f"Check the other annotations first. If they are right, annotate `{wanted}`."
        )
    else:
        detection.hint = f"Annotate it `{wanted}`, or change the value."
    return detection


def _is_settled(clash: Clash, meant: Type) -> bool:
    """Whether the annotation's own definition refutes it, with no caller or annotation trusted."""
    scope, node = clash.annotation
    if not isinstance(scope, Function):
        return False
    if clash.code == "return":
        return is_certainly_false(scope)
    if parameter := _parameter(scope, node):
        own = certain_type(scope.parent, parameter.default) if parameter.default else ANY
    else:
        own = union(certain_type(scope, s.value) if s.value else ANY for s in clash.seen.values())
    wrong = not is_unknown(own) and contradicting(own, clash.promised, tuple_is_list=False)
    return bool(wrong and _meant(clash.promised, wrong) == meant) and all(
        is_subtype(each.type, meant) for each in clash.seen.values()
    )


def _other_annotations(clash: Clash) -> dict[Site, str]:
    """A None that clashes is always written out, and never comes from one."""
    seen = {site: s for site, s in clash.seen.items() if not _is_only_none(s.type, clash.promised)}
    found = (sources(site.scope, each.value) for site, each in seen.items())
    return {site: note for notes in found for site, note in notes if site != clash.annotation}


def _is_only_none(wrong: Type, promised: Type) -> bool:
    if isinstance(wrong, TupleType) and isinstance(promised, TupleType):
        is_as_long = len(wrong.items) == len(promised.items)
        return is_as_long and all(map(_is_only_none, wrong.items, promised.items))
    return is_subtype(wrong, optional(promised))


def _hint_without_fix(clash: Clash) -> str | None:
    scope = clash.annotation.scope
    if any(isinstance(choice, LiteralType) for choice in alternatives(clash.promised)):
        hint = "Use one of the values that the annotation lists, or list this one too."
    elif isinstance(scope, Function) and any(scope in f.overloads for f in scope.parent.functions):
        hint = "A wider type changes which calls this overload takes. Change or drop the default."
    else:
        hint = None
    return next((each.misplacement for each in clash.seen.values() if each.misplacement), hint)


def _meant(promised: Type, wrong: Type) -> Type:
    """The annotation that allows for what contradicts it."""
    rest, nothing = without_none(promised), alternatives(promised) & {NONE}
    if (rest, wrong) == (INT, FLOAT):
        return union((FLOAT, *nothing))
    if isinstance(rest, TupleType) and isinstance(wrong, TupleType):
        if len(rest.items) == 1 and set(wrong.items) == set(rest.items):
            return union((Instance(TUPLE, rest.items), *nothing))
        if len(rest.items) == len(wrong.items):
            items = tuple(
                a if a == b or b is ANY else _meant(a, b)
                for a, b in zip(rest.items, wrong.items, strict=True)
            )
            return union((TupleType(items), *nothing))
    return union((promised, wrong))


def _fix(clash: Clash, meant: Type, is_safe: bool) -> Fix | None:
    if meant == optional(clash.promised):
        return fixes.make_optional(*clash.annotation, is_safe=is_safe)
    is_union = len(alternatives(without_none(meant))) > 1
    return fixes.set_annotation(*clash.annotation, meant, is_safe=is_safe and not is_union)


def _is_safe(compiler: Compiler, clash: Clash, meant: Type) -> bool:
    """Whether all that scripts with the annotation is sure to script with the one that is meant."""
    scope, node = clash.annotation
    assert isinstance(scope, Function)
    if clash.code == "return":
        return corrects(compiler, scope, meant)
    if (parameter := _parameter(scope, node)) and meant == optional(clash.promised):
        return can_be_optional(compiler, scope, parameter.name)
    return never_compiles(compiler, scope)


def _parameter(function: Function, annotation: tree.Node) -> tree.Parameter | None:
    return next((p for p in function.node.parameters if p.annotation is annotation), None)
