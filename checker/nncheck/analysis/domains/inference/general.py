"""Go through a function, a constructor or a file once, in a way that holds for every call."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from nncheck.analysis.domains.inference.budget import Budget
from nncheck.analysis.domains.inference.covering import Parts
from nncheck.analysis.domains.inference.knowledge import Knowledge
from nncheck.analysis.domains.inference.slots import Given
from nncheck.analysis.domains.inference.terms import (
    full_type,
    given_as,
)
from nncheck.analysis.domains.inference.uses import Uses
from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, Function, Scope, Site
from nncheck.analysis.python.calls import Callee
from nncheck.analysis.python.constants import Globals
from nncheck.analysis.python.contradiction import contradicting
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Items,
    Object,
    Value,
    options,
)
from nncheck.source import tree
from nncheck.types import ANY, Type

_Found = TypeVar("_Found")
UNKNOWN: Value = ANY
_NOWHERE = tree.Node(0, 0)


class General(Uses):
    not_read = ("einops", "einx", "tqdm")

    def __init__(self) -> None:
        super().__init__(Globals(dispatch), dispatch)
        self.domain, self.doubts = Parts(), 1
        self.knowledge = Knowledge(self._default)
        self.built: set[Class] = set()
        """The classes that some code makes instances of."""
        self.callees: dict[Function, dict[Function, None]] = {}
        self._surveyed: Scope | None = None
        """Only what this itself passes counts as an argument, as a callee's is less well known."""
        self._unfinished: set[Object] = set()
        self._following: list[Function] = []
        self._budget = Budget()
        self._is_believed: dict[Function, bool] = {}
        self.tested, self._is_trying, self._is_expecting = None, False, False

    def result(
        self,
        function: Function,
        cls: Class | None = None,
        flags: Mapping[str, bool | Type] | None = None,
    ) -> Value:
        """For any arguments, and any instance of `cls`. NOTHING if it always raises."""

        def work() -> Value:
            receiver: Value = cls if "builtins.classmethod" in function.decorators else None
            receiver = receiver or (self.general(cls) if cls else ANY)
            variables = self._parameters(function, receiver) | dict(flags or {})
            return self._apart(None if flags else function, lambda: self._body(function, variables))

        return self.knowledge.remembered((function, cls, *(flags or {}).items()), work, UNKNOWN)

    def general(self, cls: Class) -> Object:
        """One object that stands for every instance."""
        made = Object(cls, Arguments(exact=False), Site(cls.parent, cls.node), is_summary=True)

        def build() -> Object:
            self.heap.add(made.members)
            made.state.members.exact = isinstance(constructor := cls.member("__init__"), Function)
            self.building += 1
            self._unfinished.add(made)
            if isinstance(constructor, Function):
                self._body(constructor, self._parameters(constructor, made))
            self._unfinished.discard(made)
            return made

        own = cls.member("__init__")
        surveyed = own if isinstance(own, Function) else None
        return self.knowledge.remembered(cls, lambda: self._apart(surveyed, build), made)

    def attribute_type(self, made: Object, name: str) -> Type:
        return self._apart(made.site.scope, lambda: full_type(self.attribute(made, name, _NOWHERE)))

    def run_file(self, scope: Scope) -> None:
        body = [each for each in scope.body if not isinstance(each, tree.Definition | tree.Import)]
        work = lambda: self._apart(scope, lambda: self.run_body(scope, body, {}))  # noqa: E731
        self.knowledge.remembered(scope, work, UNKNOWN)

    def _promise(self, function: Function) -> Type:
        """The annotation of its result. ANY if its code contradicts that."""
        promised = declared(function.parent, function.node.returns)
        if promised is not ANY and function not in self._is_believed:
            self._is_believed[function] = True
            if not (function.module.is_foreign or function.is_generator):
                found = options(
                    self.result(function, function.owner if function.has_receiver else None)
                )
                self._is_believed[function] = found == [None] or not any(
                    contradicting(self.copied(each), promised, tuple_is_list=True) for each in found
                )
        return promised if self._is_believed.get(function) else ANY

    def _parameters(self, function: Function, receiver: Value) -> dict[str, Value]:
        given = Arguments([receiver] * function.has_receiver, exact=False)
        variables = super().bind(function.parent, function.node, given)
        for parameter in function.node.parameters[function.has_receiver :]:
            value = self.knowledge.value(self.knowledge.parameter(function, parameter))
            if parameter.kind == "*":
                variables[parameter.name] = Items("tuple", [value], exact=False)
            elif parameter.kind != "**":
                variables[parameter.name] = value
        return variables

    def _body(self, function: Function, variables: dict[str, Value]) -> Value:
        self.stack.append(function.node)
        result = self.run_body(function, function.body, variables)
        if self._surveyed is function:
            self._budget.note(function, self.steps)
        return ANY if self.is_exhausted else result if result is NOTHING else self.copied(result)

    def _apart(self, surveyed: Scope | None, work: Callable[[], _Found]) -> _Found:
        """With a state of its own. What it changes in the containers of others is taken back."""
        before = dict(vars(self))
        self.heap, self.stack, self.operands, self._left = self.new_heap(), [], [], set()
        self.frame = Frame(surveyed or self.frame.scope, {})
        self.steps = self.followed = self.forks = self.repeats = self.building = 0
        self._surveyed, self.tested = surveyed, None if surveyed else frozenset()
        self._is_trying = self._is_expecting = self.is_vague = False
        if surveyed:
            self._budget, self._following = Budget(self._budget.costs), []
        found = work()
        self._budget.spent += self.steps
        self.heap.undo()
        vars(self).update(before)
        return found

    def _default(self, function: Function, node: tree.Expr) -> Given:
        return given_as(self._apart(None, lambda: self.evaluate_in(function.parent, node)))

    @property
    def _is_surveyed(self) -> bool:
        scope: Scope | None = self.frame.scope
        while isinstance(scope, Function) and scope is not self._surveyed:
            scope = scope.parent
        return scope is self._surveyed and not self._is_trying

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        return ANY if self.is_exhausted else super().run(scope, node, given, outer)

    def bind(self, scope: Scope, node: Callee, given: Arguments) -> dict[str, Value]:
        """An argument of which nothing is known is taken to be as its parameter's type says."""
        bound = super().bind(scope, node, given)
        function = scope.define(node) if isinstance(node, tree.FunctionDef) else None
        is_typed = isinstance(function, Function) and not isinstance(scope, Function)
        passed = map_arguments(node.parameters, given.positional, given.named).given
        for parameter in node.parameters:
            value = passed.get(parameter, ANY if not given.exact else None)
            if value is ANY and is_typed and parameter.kind not in ("*", "**"):
                assert isinstance(function, Function)
                slot = self.knowledge.parameter(function, parameter)
                bound[parameter.name] = self.copied(self.knowledge.value(slot))
        return bound
