"""Go through a project's code again and again, until its parameters' types no longer change."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count

from nncheck.analysis.domains.inference.budget import representative
from nncheck.analysis.domains.inference.machine import Inferring
from nncheck.analysis.domains.inference.terms import full_type, is_whole
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, Function, Module
from nncheck.analysis.python.kinds import is_module
from nncheck.source import tree
from nncheck.types import ANY, Type, alternatives, union

_MOST_ROUNDS = 5
_MOST_HEIRS = 40
_OWN_GRADIENT = "torch.autograd.Function"


class Survey:
    """`targets` are to be annotated. The `others` may call their functions."""

    def __init__(self, targets: Sequence[Module], others: Sequence[Module] = ()) -> None:
        self._machine = Inferring()
        self._targets, self._modules = set(targets), [*targets, *others]
        definitions = [each for module in self._modules for each in module.definitions()]
        self.functions = [
            each
            for each in definitions
            if isinstance(each, Function) and not isinstance(each.parent, Function)
        ]
        self._heirs: dict[Class, list[Class]] = {}
        for cls in (each for each in definitions if isinstance(each, Class)):
            for base in (each for each in cls.mro[1:] if isinstance(each, Class)):
                self._heirs.setdefault(base, []).append(cls)
        self._classes: dict[Function, list[Class | None]] = {}
        self.wanted: set[Function] = set()
        """The methods of modules, the functions that those call, and those that build modules."""

    def learn(self, function: Function, parameter: tree.Parameter, seen: Type) -> None:
        """What a run gave it. To be told before the work."""
        self._machine.knowledge.parameter(function, parameter).seen = alternatives(seen)

    def is_tested(self, function: Function, parameter: tree.Parameter) -> bool:
        """Whether the code asks for its class."""
        return bool(self._machine.knowledge.parameter(function, parameter).cases)

    def work(self, begin: Callable[[int], None] = lambda _: None) -> None:
        """`begin` is told the number of each round.

        After the first, a round is only of the functions that may show something new.
        """
        knowledge, rounds = self._machine.knowledge, count(1)

        def go_on(functions: list[Function]) -> None:
            for _ in range(_MOST_ROUNDS):
                begin(next(rounds))
                self._go_through(functions)
                if not (changed := {slot.function for slot in knowledge.solve()}):
                    break
                functions = [f for f in self.functions if f in changed and self._is_open(f, False)]

        for module in self._modules:
            self._machine.run_file(module)
        go_on(self.functions)
        go_on([each for each in self.functions if self._is_open(each)])
        for _ in range(_MOST_ROUNDS):
            knowledge.settle(self._find_wanted().__contains__)
            if not (changed := {slot.function for slot in knowledge.solve()}):
                break
            go_on([each for each in self.functions if each in changed and self._is_open(each)])

    def parameter(self, function: Function, parameter: tree.Parameter) -> Type:
        return self._machine.knowledge.parameter(function, parameter).type

    def result(self, function: Function, flags: Mapping[str, bool | Type] | None = None) -> Type:
        """NEVER if it always raises. A class that is never built counts only through its heirs."""
        if len(classes := self._run_on(function)) > _MOST_HEIRS:
            return ANY
        found = {cls: full_type(self._machine.result(function, cls, flags)) for cls in classes}
        kept = [t for cls, t in found.items() if is_whole(t) or not self._is_base(cls)]
        return union(kept or found.values())

    def receivers(
        self, function: Function, parameter: tree.Parameter
    ) -> Iterator[tuple[Function, tree.Parameter]]:
        """The parameters that it is passed on to."""
        for slot in self._machine.knowledge.parameter(function, parameter).passed_to:
            if slot.function and slot.parameter:
                yield slot.function, slot.parameter

    def heirs(self, cls: Class) -> list[Class]:
        return self._heirs.get(cls, [])

    def overrides(self, method: Function) -> list[Function]:
        heirs = self.heirs(method.owner) if method.owner else []
        return [own for cls in heirs if isinstance(own := cls.own(method.name), Function)]

    def buffer(self, cls: Class, name: str) -> Type:
        return self._machine.attribute_type(self._machine.general(cls), name)

    def callees(self, function: Function) -> Iterable[Function]:
        return self._machine.callees.get(function, ())

    def _is_base(self, cls: Class | None) -> bool:
        return cls in self._heirs and cls not in self._machine.built

    def _go_through(self, functions: Iterable[Function]) -> None:
        for function in functions:
            if function.name == "__init__" and function.owner:
                self._machine.general(function.owner)
            else:
                for cls in self._run_on(function)[:_MOST_HEIRS]:
                    self._machine.result(function, cls)

    def _is_open(self, function: Function, is_thorough: bool = True) -> bool:
        """Whether it has a parameter without a type so far, or passes on a value without one.

        Or, to be thorough, whether what it passes on may depend on a type that is inferred.
        """
        knowledge = self._machine.knowledge
        named = [p for p in function.node.parameters[function.has_receiver :] if p.kind != "**"]
        slots = [knowledge.parameter(function, each) for each in named if not each.annotation]
        is_constructor = function.name == "__init__" and function.owner
        keys = (
            [function.owner] if is_constructor else [(function, c) for c in self._run_on(function)]
        )
        is_passed_on = is_thorough and bool(slots) and any(map(knowledge.has_given, keys))
        return (
            is_passed_on
            or any(each.type is ANY for each in slots)
            or any(map(knowledge.gave_unknown, keys))
        )

    def _run_on(self, function: Function) -> list[Class | None]:
        """Its class, and those heirs that have something else under a name that it uses."""
        if function not in self._classes:
            owner = function.owner if function.has_receiver else None
            heirs = self.heirs(owner) if owner else []
            differing = [cls for cls in heirs if representative(function, cls) is cls]
            self._classes[function] = [
                owner,
                *(cls for cls in differing if cls.member(function.name) is function),
            ]
        return self._classes[function]

    def _find_wanted(self) -> set[Function]:
        found = [each for each in self.functions if self._is_of_modules(each)]
        seen = set(found)
        for function in found:
            called = (each for each in self.callees(function) if each not in seen)
            new = [each for each in called if each.parent is each.module]
            seen.update(new)
            found += new
        self.wanted = {each for each in found if each.module in self._targets}
        return self.wanted

    def _is_of_modules(self, function: Function) -> bool:
        if function.owner:
            return function.owner.may_be_module or _OWN_GRADIENT in function.owner.external_bases
        if (result := declared(function.parent, function.node.returns)) is ANY:
            result = full_type(self._machine.result(function))
        return any(map(is_module, alternatives(result)))
