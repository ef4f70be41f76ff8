"""Follow a call in eval mode, and find the dropout that it reaches."""

from nncheck.analysis.domains.wiring.building import MODE_AT_START
from nncheck.analysis.domains.wiring.gathering import Gathering
from nncheck.analysis.domains.wiring.model import Fault, Kind
from nncheck.analysis.names.scopes import (
    External,
    Scope,
)
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.calls import Callee
from nncheck.analysis.python.conditions import Arm
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import (
    is_constant,
    is_tensor,
    leaf_of,
)
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Items,
    Tracked,
    Value,
    options,
)
from nncheck.facts import wiring
from nncheck.source import tree


class Modes(Gathering):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.switched = 0
        """How many switches the present code is under."""
        self._has_met_switch = False
        self._switched_faults: list[Fault] = []
        """Attention under a switch. That stands for the mode if it also leads to no dropout."""
        self._attends_plainly = False

    def finish(self) -> None:
        """Report what shows only once a call is over."""
        for fault in () if self._attends_plainly else self._switched_faults:
            self.domain.report(fault)

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        is_mode = name == "training" and not isinstance(owner, External)
        return self.mode if is_mode else super().attribute(owner, name, node)

    def run(self, scope: Scope, node: Callee, given: Arguments, outer: dict[str, Value]) -> Value:
        switched, result = self.switched, super().run(scope, node, given, outer)
        self.switched = switched
        return result

    def call(self, callee: Value, call: Call) -> Value:
        name = callee.name if isinstance(callee, External) else ""
        if where := wiring.DROPOUTS.get(name):
            if call.get(where.mode_position, "training", MODE_AT_START) is MODE_AT_START:
                rate = call.get(where.rate_position, where.rate_name, 0.5)
                self._note_dropout("dropout", name, rate, call)
        elif name == wiring.ATTENTION and (call.exact or "dropout_p" in call.named):
            self._note_dropout("attention", name, call.get(4, "dropout_p", 0.0), call)
        elif name == "torch.is_grad_enabled":
            return self.mode
        elif name == "builtins.float" and isinstance(number := call.get(0, "x"), int | float):
            return float(number)
        return super().call(callee, call)

    def _note_dropout(self, kind: Kind, name: str, rate: Value, call: Call) -> None:
        if self.mode is not False or leaf_of(rate) or (self.switched and kind != "attention"):
            return
        if any(case is None or case == 0 for case in options(rate)):
            self._attends_plainly |= kind == "attention" and self.switched > 0
        else:
            is_sure = isinstance(rate, float) and not self.forks
            fault = Fault(kind, call.site, name.rpartition(".")[2], is_sure=is_sure)
            (self._switched_faults.append if self.switched else self.domain.report)(fault)

    def condition(self, test: tree.Expr) -> Value:
        value = super().condition(test)
        if value is MODE_AT_START:
            return True
        self._has_met_switch |= isinstance(value, Tracked) and not is_tensor(value)
        return value

    def branch(self, test: tree.Expr, value: Value, body: Arm, orelse: Arm) -> Value:
        """Code that a caller's flag, or a changing attribute, switches may follow the mode."""
        is_switch, self._has_met_switch = self._has_met_switch, False
        if not is_switch or self.mode is not False:
            return super().branch(test, value, body, orelse)
        results: list[Value] = []

        def noted(arm: Arm) -> Arm:
            def followed() -> Value:
                results.append(arm())
                return results[-1]

            return followed

        self.switched += 1
        result = super().branch(test, value, noted(body), noted(orelse))
        self.switched -= not any(each is NOTHING for each in results)  # else all the rest depends
        return result

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        is_zero = op == "*" and any(is_constant(v) and v == 0 for v in (left, right))
        if is_zero and not any(leaf_of(v) or isinstance(v, Items) for v in (left, right)):
            return 0.0
        return super().binary(node, left, op, right)
