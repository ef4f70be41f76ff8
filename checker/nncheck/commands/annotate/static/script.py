"""Judge from source which new annotations could hurt code that TorchScript compiles today.

A library's source does not show what its users script, so all that may compile is protected.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from nncheck.analysis.domains.inference.survey import Survey
from nncheck.analysis.index.contents import index
from nncheck.analysis.index.matching import fits, without_none
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function
from nncheck.analysis.python.instances import Builder
from nncheck.analysis.script.compiler import Compiler
from nncheck.analysis.script.model import Compiled, ModuleType
from nncheck.commands.annotate.changes import Change, Part
from nncheck.commands.annotate.terms import as_inferred, is_whole
from nncheck.facts.operators import Argument
from nncheck.facts.script_limits import ENTRY_POINTS, SCRIPTING, UNCOMPILED
from nncheck.facts.script_types import DICT, LIST
from nncheck.rules.safety.compiling import for_any_instance, may_leave, never_compiles
from nncheck.runtime.drafts import RESULT
from nncheck.source import tree
from nncheck.types import (
    ANY,
    FLOAT,
    INT,
    NONE,
    TENSOR,
    Instance,
    TupleType,
    Type,
    UnionType,
)

_Key = tuple[Function, str]
_Pending = dict[_Key, Type]
_UNREADABLE = "TorchScript may compile it, and has no such type"
_OTHER_TYPE = "TorchScript may compile it, and could give it another type"
_BREAKS = "TorchScript may compile it, and would then reject `{}`"


class _Trial(Compiler):
    """Compiles as if some parameters were annotated."""

    def __init__(self, builder: Builder, pending: _Pending) -> None:
        super().__init__(builder)
        self.pending = pending

    def argument(
        self, function: Function, parameter: tree.Parameter, record: Compiled, is_compiled: bool
    ) -> Argument:
        found = super().argument(function, parameter, record, is_compiled)
        return replace(found, type=self.pending.get((function, parameter.name), found.type))


class Judge:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._builder = Builder(dispatch)
        self._today = Compiler(self._builder)
        self._general = cache(self._builder.general)
        self._never = cache(self._never_compiles)
        self._refused = cache(self._is_refused)
        self.read = self._find_read()
        """The functions whose signatures TorchScript may read."""

    def hurting(self, changes: Mapping[Change, Class | Function]) -> dict[Part, str]:
        """The annotations to keep from TorchScript, each with the reason."""
        found: dict[Part, str] = {}
        functions = {f: c for c, f in changes.items() if isinstance(f, Function)}
        pending: _Pending = {}
        for function, change in functions.items():
            for name, wanted in change.names.items():
                if not _is_readable(type_ := as_inferred(wanted.type)):
                    found |= {Part(change, name): _UNREADABLE} if function in self.read else {}
                elif type_ != TENSOR:
                    pending[function, name] = type_
        trial, broken = self._without_harm(pending)
        for (function, name), victim in broken.items():
            found[Part(functions[function], name)] = _BREAKS.format(victim.qualname)
        for change, scope in changes.items():
            if isinstance(scope, Class):
                found |= self._of_buffers(change, scope)
            elif scope in self.read and change.result:
                type_ = as_inferred(change.result.type)
                if not _is_readable(type_):
                    found[Part(change, RESULT)] = _UNREADABLE
                elif not _agrees(type_, _result(self._compiled(trial, scope))):
                    found[Part(change, RESULT)] = _OTHER_TYPE
        return found

    def _without_harm(self, wanted: _Pending) -> tuple[_Trial, dict[_Key, Function]]:
        """A trial with those that can stay. The others, each with the function that it hurts."""
        kept, broken = dict(wanted), dict[_Key, Function]()
        while harms := dict(self._harms(_Trial(self._builder, kept), self.read)):
            kept = {key: type_ for key, type_ in kept.items() if key not in harms}
            broken |= harms
        # One may have been blamed for the harm of another, which has gone since.
        for key in list(broken):
            near = [f for f in self.read if f is key[0] or key[0] in self._survey.callees(f)]
            more = kept | {key: wanted[key]}
            if not any(self._harms(_Trial(self._builder, more), near)):
                kept = more
                del broken[key]
        return _Trial(self._builder, kept), broken

    def _harms(self, trial: _Trial, among: Iterable[Function]) -> Iterator[tuple[_Key, Function]]:
        """Pending annotations to give up, each with the function that it makes worse."""
        pending = trial.pending
        names: dict[Function, list[str]] = {}
        for function, name in (each for each in pending if each[0] in self.read):
            names.setdefault(function, []).append(name)
        for function in among:
            callees = [each for each in self._survey.callees(function) if each in names]
            if function not in names and not callees:
                continue
            yield from self._mismatches(function, pending)
            before, after = (self._compiled(each, function) for each in (self._today, trial))
            is_other = ANY not in (results := {_result(before), _result(after)}) and results != {
                _result(before)
            }
            if is_other or {f.site for f in after.faults} - {f.site for f in before.faults}:
                for culprit in [function] if function in names else callees:
                    yield from (((culprit, name), function) for name in names[culprit])

    def _mismatches(self, function: Function, pending: _Pending) -> Iterator[tuple[_Key, Function]]:
        """Where a parameter is passed on, also to a layer whose class depends on the instance."""
        for parameter in (each for each in function.node.parameters if not each.annotation):
            ours = function, parameter.name
            for callee, other in self._survey.receivers(function, parameter):
                theirs = callee, other.name
                given, taken = pending.get(ours, TENSOR), pending.get(theirs, TENSOR)
                is_converted = given == TENSOR and taken in (INT, FLOAT)
                if callee in self.read and not (
                    other.annotation or is_converted or fits(given, taken)
                ):
                    yield (ours if ours in pending else theirs), function

    def _of_buffers(self, change: Change, cls: Class) -> dict[Part, str]:
        if self._refused(cls):
            return {}
        bases = [each for each in cls.mro[1:] if each != External("torch.nn.Module")]
        is_covering = not cls.annotations and any(
            not isinstance(each, Class) or each.annotations for each in bases
        )
        why = (
            "TorchScript cannot read a postponed declaration"
            if cls.module.postpones_annotations
            else "TorchScript would no longer see the declarations of its bases" * is_covering
        )
        return {
            Part(change, name): why or _OTHER_TYPE
            for name, wanted in change.names.items()
            if why or wanted.type != TENSOR
        }

    def _compiled(self, compiler: Compiler, function: Function) -> Compiled:
        if function.owner and function.owner.is_module and function.has_receiver:
            return compiler.function(function, compiler.module_type(self._general(function.owner)))
        return for_any_instance(compiler, function)

    def _find_read(self) -> dict[Function, None]:
        methods: dict[tuple[Class | External | None, str], list[Function]] = {}
        for function in self._survey.functions:
            methods.setdefault((function.owner, function.name), []).append(function)
        pending, found = [*filter(_is_entry, self._survey.functions)], dict[Function, None]()
        for function in pending:
            owner = function.owner
            if function in found or function.module.uses_only_nnref or self._never(function):
                continue
            if owner and owner.is_module and self._refused(owner):
                continue
            found[function] = None
            if function.decorators.keys().isdisjoint(UNCOMPILED):
                kin = [*owner.mro, *self._survey.heirs(owner)] if owner else []
                names = sorted(index(function).own_attributes)
                pending += [f for c in kin for name in names for f in methods.get((c, name), ())]
                pending += self._survey.callees(function)
                uses = for_any_instance(self._today, function).uses
                pending += [each.function for each in uses if each.function]
        return found

    def _never_compiles(self, function: Function) -> bool:
        """By itself, or through a function that it is sure to call."""
        if never_compiles(self._today, function):
            return True
        plain = [s for s in _before_branches(function.body) if not _has_choice(s)]
        return any(
            used.function
            and used.function is not function
            and used.schema
            and any(site.node in tree.walk(statement) for statement in plain)
            and never_compiles(self._today, used.function)
            for used, site in for_any_instance(self._today, function).uses.items()
        )

    def _is_refused(self, cls: Class) -> bool:
        """Whether no instance of it, or of an heir, can be scripted."""
        own = self._today.module_type(self._general(cls))
        return self._cannot_compile(own, set()) and all(map(self._refused, self._survey.heirs(cls)))

    def _cannot_compile(self, type_: ModuleType, seen: set[ModuleType]) -> bool:
        seen.add(type_)
        forward = type_.cls.member("forward") if type_.cls else None
        parts = (*type_.attributes.values(), *(type_.members or {}).values())
        return (isinstance(forward, Function) and self._never(forward)) or any(
            isinstance(part, ModuleType) and part not in seen and self._cannot_compile(part, seen)
            for part in parts
        )


def _is_entry(function: Function) -> bool:
    """Whether it is compiled though nothing calls it."""
    marks = function.decorators.keys()
    is_of_module = function.owner is not None and function.owner.may_be_module
    return not marks.isdisjoint((*ENTRY_POINTS, *SCRIPTING)) or (
        is_of_module and (function.name == "forward" or function.is_property)
    )


def _before_branches(body: Iterable[tree.Stmt]) -> Iterator[tree.Stmt]:
    for statement in body:
        if isinstance(statement, tree.Assign | tree.AugAssign | tree.ExprStmt | tree.Return):
            yield statement
        elif may_leave([statement]):
            return


def _has_choice(statement: tree.Stmt) -> bool:
    return any(
        isinstance(n, tree.IfExp | tree.BoolOp | tree.Comprehension) for n in tree.walk(statement)
    )


def _result(record: Compiled) -> Type:
    return record.schema.result if record.schema else ANY


def _is_readable(type_: Type) -> bool:
    match type_:
        case UnionType(items=parts) | TupleType(items=parts):
            return all(map(_is_readable, parts))
        case Instance(name, arguments) if arguments:
            return name in (LIST, DICT) and all(map(_is_readable, arguments))
    return is_whole(type_)


def _agrees(ours: Type, theirs: Type) -> bool:
    """Whether the compiler gives a result our type. Where that is open, any single type does."""
    if theirs is ANY:
        parts = getattr(ours, "items", None) or getattr(ours, "arguments", ())
        return not isinstance(ours, UnionType) and all(_agrees(each, ANY) for each in parts)
    match ours, theirs:
        case TupleType(items=these), TupleType(items=those) if len(these) == len(those):
            return all(map(_agrees, these, those))
        case Instance(name, these), Instance(other, those) if these and len(these) == len(those):
            return name == other and all(map(_agrees, these, those))
        case UnionType(), UnionType() if NONE in ours.items & theirs.items:
            return _agrees(without_none(ours), without_none(theirs))
    return ours == theirs
