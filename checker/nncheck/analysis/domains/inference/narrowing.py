"""What a test leaves of a variable or an attribute, and what it says of the parameter in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nncheck.analysis.domains.inference.covering import Covering
from nncheck.analysis.domains.inference.slots import Origin, Slot, slots_of
from nncheck.analysis.domains.inference.terms import cases, full_type
from nncheck.analysis.index.predicates import implied, predicate, readings
from nncheck.analysis.names.annotations import SEQUENCE, container, instances_of
from nncheck.analysis.names.scopes import Class, External
from nncheck.analysis.python import operations
from nncheck.analysis.python.heap import Snapshot
from nncheck.analysis.python.kinds import is_instance, is_tensor
from nncheck.analysis.python.values import (
    Items,
    Tracked,
    Value,
    either,
    known_of,
    options,
)
from nncheck.facts import library
from nncheck.facts.script_types import DEVICE, DICT, DTYPE, LIST, TUPLE
from nncheck.source import tree
from nncheck.types import ANY, BOOL, FLOAT, INT, NONE, STR, TENSOR, Instance, Type, union

_CLASSES: dict[str, Type] = {
    **{each.name: each for each in (BOOL, INT, FLOAT, STR, TENSOR, DEVICE, DTYPE)},
    **{name: container(name) for name in (LIST, TUPLE, DICT, SEQUENCE)},
    **dict.fromkeys(("collections.abc.Iterable", "typing.Iterable"), container(SEQUENCE)),
    **dict.fromkeys(("numbers.Number", "numbers.Real"), FLOAT),
    "typing.Sequence": container(SEQUENCE),
    "typing.List": container(LIST),
    "typing.Tuple": container(TUPLE),
    "numbers.Integral": INT,
    "numpy.ndarray": Instance("numpy.ndarray"),
}
_CLASS_TESTS = ("builtins.isinstance", "torch.is_tensor")
FUNCTION_TESTS = ("builtins.callable", "inspect.isfunction", "inspect.isclass")


class Narrowing(Covering):
    """An attribute that a test or an assignment has settled is a variable with a dotted name."""

    tested: frozenset[Slot] | None = None
    """The parameters of which a test for None shows that they may be None. None: all."""
    _is_expecting = False

    def _Attribute(self, node: tree.Attribute) -> Value:
        if type(node.value) is tree.Name:
            variables, name = self.frame.variables, f"{node.value.id}.{node.attr}"
            if name in variables:
                return variables[name]
        return super()._Attribute(node)

    def assign(self, target: tree.Expr, value: Value) -> None:
        super().assign(target, value)
        if type(target) is tree.Attribute and (name := _variable(target)):
            self.frame.variables[name] = value
        elif type(target) is tree.Name:
            self.forget_attributes(owner=target.id)

    def forget_attributes(self, owner: str = "", names: Sequence[str] = ()) -> None:
        variables = self.frame.variables
        for name in [each for each in variables if "." in each]:
            if name.partition(".")[0] == owner or name.partition(".")[2] in names:
                del variables[name]

    def _joined(self, paths: Sequence[Snapshot]) -> Snapshot:
        joined = super()._joined(paths)
        for name in [each for each in joined.variables if "." in each]:
            if not all(name in path.variables for path in paths):
                del joined.variables[name]
        return joined

    def expect(self, test: tree.Expr, holds: bool) -> bool:
        if isinstance(test, tree.UnaryOp) and test.op == "not":
            return self.expect(test.operand, not holds)
        before = self._is_expecting, self.tested
        # That a value must not be None does not show that it may be. That it must be does.
        asks_for_none = any(
            op in operations.IDENTITY and holds == (op == "is") for _, op, _ in readings(test)
        )
        asks_for_none |= isinstance(test, tree.Call) and not holds
        self._is_expecting, self.tested = True, self.tested if asks_for_none else frozenset()
        passes = super().expect(test, holds)
        self._is_expecting, self.tested = before
        return passes

    def compared(self, node: tree.Compare, left: Value, op: str, right: Value) -> Value:
        for value, other in ((left, right), (right, left)):
            for each in slots_of(value) if other is None else ():
                each.meets_none = True
            if other is None and type(value) is Tracked and len(value.facts.slots) == 1:
                slot: Slot = next(iter(value.facts.slots))
                is_used = slot.demands or slot.parts or slot.attributes or slot.is_called
                if not (slot.parent or is_used):
                    if self.tested is None or slot in self.tested:
                        slot.provide(NONE)
                    slot.is_doubted |= not (self._is_expecting or self._is_trying or self.building)
            elif op not in operations.IDENTITY and _is_text(other):
                for slot in slots_of(value):
                    slot.provide(STR) if op in ("==", "!=") or value is left else None
        found = [
            self.compare(one, op, other)
            for one in (cases(left) if op not in operations.MEMBERSHIP else [left])
            for other in (cases(right) if op not in operations.MEMBERSHIP else [right])
        ]
        return BOOL if {*map(full_type, found)} == {BOOL} and len({*found}) > 1 else either(found)

    def narrow(self, test: tree.Expr, holds: bool) -> bool:
        for part, outcome in () if self._is_trying else implied(test, holds):
            for subject in _subjects(part):
                name = _variable(subject)
                if "." in name or name in self.frame.variables:
                    whole = self.evaluate(subject)
                    kept = self._passing(name, whole, part, outcome)
                    if not kept:
                        return False
                    # Any method may fill an attribute, so that it is None does not last.
                    is_lasting = "." not in name or kept != [None]
                    self.frame.variables[name] = either(kept) if is_lasting else whole
        return True

    def _passing(self, name: str, whole: Value, test: tree.Expr, holds: bool) -> list[Value]:
        listed = cases(whole)
        if len(listed) > 1 and self._is_cheap(test):
            listed = [case for case in listed if self._tried(name, case, test) is not (not holds)]
        called = self.frame.scope.external_name(test.func) if type(test) is tree.Call else None
        if (named := _class_compared(test)) and holds == predicate(test).holds:
            return [
                each
                for case in listed
                for each in self._of_class(case, self.evaluate(named[1]), True)
            ]
        if called in FUNCTION_TESTS and holds and self.tested is not None:
            return [ANY if known_of(case) is ANY else case for case in listed]
        if called in _CLASS_TESTS and isinstance(test, tree.Call):
            classes = self.evaluate(test.args[1]) if test.args[1:] else External(TENSOR.name)
            return [each for case in listed for each in self._of_class(case, classes, holds)]
        return listed

    def _tried(self, name: str, case: Value, test: tree.Expr) -> bool | None:
        before = self._is_trying, self.tested, self.frame.assumed
        self._is_trying, self.tested, self.frame.assumed = True, frozenset(), {}
        self.frame.variables[name] = case
        truth = self.decided(self.evaluate(test))
        self._is_trying, self.tested, self.frame.assumed = before
        return truth

    def _of_class(self, case: Value, classes: Value, holds: bool) -> Iterator[Value]:
        """What is left of a value that passes a test of its class, or else fails it."""
        origin: Origin = case.facts if type(case) is Tracked else Origin()
        things = (*(t for t in origin.things if is_instance(t, classes) is not (not holds)),)
        known = full_type(case)
        is_open = is_instance(case, classes) is None and known_of(case) is known
        if not holds:
            yield Tracked(known, replace(origin, things=things)) if type(case) is Tracked else case
            return
        listed = classes.values if type(classes) is Items else options(classes)
        for cls in listed if is_open else [c for c in listed if is_instance(case, c)][:1] or [ANY]:
            tested = _instances(cls)
            slots = frozenset(each.case(tested) for each in origin.slots)
            for slot in origin.slots:
                slot.has_other_cases &= not self._is_expecting
            if not is_open and type(case) is not Tracked:
                yield case
            else:
                type_ = tested if is_open and not is_tensor(known) else known
                yield Tracked(union([type_]), Origin(slots, things))


def _instances(cls: Value) -> Type:
    if isinstance(cls, Class) or (isinstance(cls, External) and library.layer(cls.name)):
        return instances_of(cls)
    return _CLASSES.get(cls.name, ANY) if isinstance(cls, External) else ANY


def _variable(node: tree.Expr) -> str:
    """For a name, or for an attribute of one."""
    if type(node) is tree.Attribute and type(node.value) is tree.Name:
        return f"{node.value.id}.{node.attr}"
    return node.id if type(node) is tree.Name else ""


def _subjects(test: tree.Expr) -> list[tree.Expr]:
    match test:
        case tree.Call(args=[first, *_]):
            found = [first]
        case tree.Compare() if named := _class_compared(test):
            found = [named[0]]
        case tree.Compare():
            found = [left for left, _, right in readings(test) if type(right) is tree.Constant]
        case tree.NamedExpr():
            found = [test.target]
        case _:
            found = [test]
    return [each for each in found if _variable(each)]


def _class_compared(test: tree.Expr) -> tuple[tree.Expr, tree.Expr] | None:
    """The `x` and the `int` of `type(x) is int`, or of `type(x) in (int, float)`."""
    for left, op, right in readings(test):
        match left:
            case tree.Call(func=tree.Name(id="type"), args=[subject]) if op[0] not in "<>":
                return subject, right
    return None


def _is_text(value: Value) -> bool:
    listed = value.values if type(value) is Items else [value]
    return bool(listed) and all(type(each) is str for each in listed)
