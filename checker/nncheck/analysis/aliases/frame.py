"""Follow the statements of one call."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from nncheck.analysis.aliases import calls, containers, torch_calls
from nncheck.analysis.aliases.containers import Elements
from nncheck.analysis.aliases.expressions import Evaluator
from nncheck.analysis.aliases.model import NOTHING, Certainty, Gradient, Step, Value, join
from nncheck.analysis.aliases.state import State, joined
from nncheck.analysis.aliases.tracker import is_tensor
from nncheck.analysis.names.scopes import Function, bound_names, target_names
from nncheck.facts.aliasing import stops_gradients
from nncheck.source import tree
from nncheck.types import ANY, FLOAT, INT, TENSOR

_DEEPEST_UNROLLING = 3


class Frame(Evaluator):
    """A method that follows statements gives True if the path goes on after them, else None."""

    def run(self, node: tree.FunctionDef | tree.Lambda) -> None:
        """Follow a function, and complete its summary."""
        self._returns: list[tuple[Value, State]] = []
        self._jumps: dict[str, list[State]] = {"break": [], "continue": []}
        self._caught: list[State] | None = None
        self._depth = 0
        is_lambda = isinstance(node, tree.Lambda)
        body = (
            [tree.Return(node.start, node.end, node.body)]
            if isinstance(node, tree.Lambda)
            else node.body
        )
        if self.block(body):
            self._return(Value(None), node)
        if not self._returns:
            self.summary.state = self.state
            return
        self.state = self.summary.state = joined([state for _, state in self._returns])
        self.summary.result = join(value for value, _ in self._returns)
        if not is_lambda and isinstance(self.scope, Function) and self.scope.is_generator:
            self.summary.result = self.box(node, "list", {...: join(self.yielded)})

    def block(self, body: Sequence[tree.Stmt]) -> Literal[True] | None:
        for statement in body:
            self.analysis.step()
            self.statement = statement
            goes_on = self._statement(statement)
            if self._caught is not None:
                self._caught.append(self.state.copy())
            if not goes_on:
                return None
        return True

    def _statement(self, node: tree.Stmt) -> bool | None:
        match node:
            case tree.Assign():
                self._assign_all(node, node.targets, node.value)
            case tree.ExprStmt(value=tree.Call() as call):
                if self.scope.external_name(call.func) == "torch.set_grad_enabled":
                    self._switches_gradients(call)
                else:
                    calls.evaluate(self, call, is_used=False)
            case tree.ExprStmt():
                self.evaluate(node.value)
            case tree.If():
                arms = self.branch(
                    node.test, lambda: self.block(node.body), lambda: self.block(node.orelse)
                )
                return bool(arms)
            case tree.Return():
                self._return(self.evaluate(node.value) if node.value else Value(None), node)
                return False
            case tree.AnnAssign(value=tree.Expr() as value):
                self._assign_all(node, [node.target], value)
            case tree.AugAssign():
                self._augment(node)
            case tree.For() | tree.While():
                return self._loop(node)
            case tree.With():
                return self._with(node)
            case tree.Try():
                return self._try(node)
            case tree.Match():
                subject = self.evaluate(node.subject)
                self.escape(subject)
                self._forget(node)
                bodies = [*(case.body for case in node.cases), []]
                return bool(self.fork([lambda body=body: self.block(body) for body in bodies]))
            case tree.Raise():
                return False
            case tree.Assert():
                self.is_asserting = True  # a test of sharing is no use of the value
                truth = self.truth_of(self.evaluate(node.test))
                self.is_asserting = False
                self.narrow(node.test, True)
                return truth is not False or not isinstance(node.test, tree.Constant)
            case tree.Simple(keyword="break" | "continue" as keyword):
                self._jumps[keyword].append(self.state.copy())
                return False
            case tree.FunctionDef():
                self._bind(node.name, self.closure(node), node)
            case tree.Delete(target=tree.Subscript(value=owner)):
                containers.reorder(self, self.evaluate(owner), node)
        return True

    def _return(self, value: Value, node: tree.Node) -> None:
        heap = self.state.heap
        kept = [v for m, held in heap.items() if m.origin == "argument" for v in held.values()]
        # Only this call can tell whether these are stale. Its caller learns of no read.
        reads = dict(self.summary.reads)
        self.read([value, *kept], node)
        self.summary.reads = reads
        self.summary.returns.append(self.site(node))
        self._returns.append((value, self.state.copy()))

    def _assign_all(self, node: tree.Stmt, targets: list[tree.Expr], source: tree.Expr) -> None:
        value = self.evaluate(source)
        is_copied = isinstance(source, tree.Name | tree.Attribute | tree.IfExp) or len(targets) > 1
        if is_copied and not any(
            ref.chain[-1].site.node is source for ref in value.refs if ref.chain
        ):
            value = value.through(Step("name", self.site(node)))
        for target in targets:
            self.assign(target, value)

    def _bind(self, name: str, value: Value, node: tree.Node) -> None:
        self.state.variables[name] = value = self.bounded(value)
        self.loop_sources.pop(name, None)
        if self.analysis.is_exhaustive:
            self.summary.bindings.append((name, node, value))
        if (
            name not in self.scope.bindings
            and isinstance(self.scope, Function)
            and self._is_outer(name)
        ):
            self.escape(value)

    def _is_outer(self, name: str) -> bool:
        return any(isinstance(s, tree.Simple) and name in s.names for s in self.scope.statements)

    def assign(self, target: tree.Expr, value: Value) -> None:
        match target:
            case tree.Name():
                self._bind(target.id, value, target)
            case tree.Attribute():
                owner = self.evaluate(target.value)
                if target.attr == "data":  # the tensor takes over the other's memory
                    self.escape(owner, value)
                    containers.changed(self, owner, target)
                elif target.attr == "requires_grad":
                    node = self.statement or target
                    torch_calls.require_gradient(self, node, owner, target.value, value)
                else:
                    self.store(
                        owner, f".{target.attr}", value.through(Step("kept", self.site(target)))
                    )
            case tree.Subscript():
                self._set_item(target, *self.operands(target), value)
            case tree.Tuple(items=targets) | tree.List(items=targets):
                start, parts = len(self.log), self._unpacked(target, targets, value)
                for inner, part in zip(targets, parts, strict=True):
                    own = inner.value if isinstance(inner, tree.Starred) else inner
                    self.assign(own, self.caught_up(part, start))

    def _unpacked(self, node: tree.Node, targets: list[tree.Expr], value: Value) -> list[Value]:
        stars = [n for n, target in enumerate(targets) if isinstance(target, tree.Starred)]
        step = Step("piece" if is_tensor(value) else "part", self.site(node))
        if not stars and not containers.is_mapping(value):
            return [containers.item(self, value, n, step) for n in range(len(targets))]
        items = containers.elements(self, value, step)
        some = join(items.values).at_most(Certainty.POSSIBLE)
        parts = [some] * len(targets)
        for star in stars:
            rest = Elements([some], exact=False)
            if items.exact and len(items.values) >= len(targets) - 1:
                end = len(items.values) - len(targets) + star + 1
                parts = [*items.values[:star], NOTHING, *items.values[end:]]
                rest = Elements(items.values[star:end])
            parts[star] = containers.sequence(self, node, "list", rest)
        return parts

    def _set_item(
        self, node: tree.Subscript, owner: Value, indices: list[Value], value: Value
    ) -> None:
        is_data = bool(owner.refs) and all(ref.memory.shape == "data" for ref in owner.refs)
        is_number = isinstance(value.known, int | float) or value.known in (INT, FLOAT)
        is_grid = isinstance(node.index, tree.Tuple | tree.Compare | tree.Special) or is_tensor(
            indices[0]
        )
        is_trained = bool(owner.gradient) and all(ref.certainty for ref in owner.refs)
        is_filled = is_number and (isinstance(node.index, tree.Slice) or is_trained)
        key = containers.key_of(indices[0]) if len(indices) == 1 else ...
        if is_data and not isinstance(key, str) and (is_tensor(owner) or is_grid or is_filled):
            self.read([value, *indices], node)
            self.put_back(value, owner)
            part = self.part(node.index)
            refs = [ref._replace(part=(*ref.part, part)) if part else ref for ref in owner.refs]
            target = self.derived(owner.with_refs(refs), [value], Gradient.NONE)
            write = replace(self.new_write(self.statement or node, [value]), fills=True)
            holders, is_direct = self.holders(node)
            self.pass_history(holders, self.write(target, write, holders, is_direct))
            return
        if isinstance(node.index, tree.Slice):
            containers.reorder(self, owner, node)
            value, key = join(containers.elements(self, value).values), ...
        elif isinstance(key, int) and key < 0 and not containers.is_mapping(owner):
            items = containers.elements(self, owner)
            key = key + len(items.values) if items.exact else ...
        self.put_back(value, owner)
        containers.changed(self, owner, node)
        self.store(owner, key, value.through(Step("kept", self.site(node))))

    def _augment(self, node: tree.AugAssign) -> None:
        target = node.target
        if isinstance(target, tree.Subscript):
            owner, indices = self.operands(target)
            old = self.subscript(target, owner, indices)
            if is_tensor(owner) or (
                old.known == TENSOR and isinstance(target.index, tree.Tuple | tree.Compare)
            ):
                old = torch_calls.indexed(self, target, owner.known_as(TENSOR), [])
                owner = NOTHING  # the write is to the tensor itself, whatever the index
        else:
            old = self.evaluate(target)
        old, change = self.evaluate_all([node.value], old)
        shapes = {ref.memory.shape for ref in old.refs}
        if "list" in shapes and node.op in "+*":
            more = containers.elements(self, change) if node.op == "+" else Elements([], False)
            containers.extend(self, old, more, node)
            new = old
        elif "dict" in shapes:
            containers.changed(self, old, node)
            containers.update(self, new := old, change, node)
        elif "data" in shapes and not containers.is_sequence(old):
            if containers.is_sequence(change):
                containers.extend(self, old, containers.elements(self, change), node)
                new = old
            else:
                new = torch_calls.augment(self, node, old, change)
        else:
            new = self.binary(node, old, node.op, change)
        if not isinstance(target, tree.Subscript):
            sources = self.loop_sources.copy()
            is_kept = isinstance(target, tree.Attribute) and "data" in shapes
            if not is_kept:
                self.assign(target, new)
            self.loop_sources = sources
        elif owner is not NOTHING and not shapes:
            self._set_item(target, owner, indices, new)

    def _forget(self, node: tree.Stmt) -> None:
        for name in bound_names(node):
            self._bind(name, self.unknown((node, name)), node)

    def _with(self, node: tree.With) -> bool | None:
        was_tracked = self.is_tracked
        for item in node.items:
            context, manager = item.context, Value(None)
            if not (isinstance(context, tree.Call) and self._switches_gradients(context)):
                self.escape(manager := self.evaluate(context))
            if item.target:  # one that holds no tensor, such as a file, gives none
                is_inert = manager.known is ANY and not manager.refs
                self.assign(item.target, manager if is_inert else self.unknown(item.target))
        goes_on = self.block(node.body)
        self.is_tracked = was_tracked
        return goes_on

    def _switches_gradients(self, call: tree.Call) -> bool:
        name = self.scope.external_name(call.func) or ""
        if name.endswith("set_grad_enabled"):
            self.is_tracked &= [flag.known for flag in self.evaluate_all(call.args)] != [False]
        elif stops_gradients(name) or name.endswith("enable_grad"):
            self.is_tracked = not stops_gradients(name)
        else:
            return False
        return True

    def _try(self, node: tree.Try) -> bool | None:
        outer, caught = self._caught, [self.state.copy()]
        returns = len(self._returns)

        def tried() -> Literal[True] | None:
            self._caught = caught
            goes_on = self.block(node.body)
            self._caught = outer
            if outer is not None:
                outer.extend(caught)
            return goes_on and self.block(node.orelse)

        def handled(handler: tree.Branch) -> Literal[True] | None:
            self.state = joined(caught[:1], caught)
            self._forget(node)
            return self.block(handler.body)

        goes_on = bool(self.fork([tried, *(lambda h=h: handled(h) for h in node.handlers)]))
        if node.finalbody:
            self.state = joined([self.state], [*caught, *(s for _, s in self._returns[returns:])])
        return self.block(node.finalbody) and goes_on

    def _loop(self, node: tree.For | tree.While) -> bool | None:
        items = Elements([Value()], exact=False)
        if isinstance(node, tree.For):
            source = self.evaluate(node.iter)
            step = Step("piece" if is_tensor(source) else "part", self.site(node.iter))
            items = containers.elements(self, source, step)
        outer, breaks = self._jumps, list[State]()

        def body(item: Value) -> bool:
            if isinstance(node, tree.For):
                self.assign(node.target, item)
                names = [name.id for name in tree.walk(node.iter) if isinstance(name, tree.Name)]
                self.loop_sources |= dict.fromkeys(target_names(node.target), names)
            else:
                self.evaluate(node.test)
            self._jumps = {"break": breaks if not self.is_vague else vague_breaks, "continue": []}
            goes_on = self.block(node.body)
            ends = [self.state] * bool(goes_on) + self._jumps["continue"]
            self.state = joined(ends) if ends else self.state
            return bool(ends)

        vague_breaks: list[State] = []
        before = self.state.copy()
        goes_on = self.repeat(items, body)
        self._jumps = outer
        if not goes_on and not items.exact:
            self.state, goes_on = before, True
        is_endless = isinstance(node, tree.While) and isinstance(node.test, tree.Constant)
        goes_on = bool(goes_on and not is_endless and self.block(node.orelse))
        ends = [self.state] * goes_on + breaks
        if ends or vague_breaks:
            self.state = joined(ends or vague_breaks, vague_breaks)
        return bool(ends or vague_breaks)

    def repeat(self, items: Elements, body: Callable[[Value], bool]) -> bool:
        """Follow the rounds of a loop, and say whether the last one ends.

        Each known item gets a round, and an item that stands for many gets two. Only these show
        anything. For what is possible, further rounds are joined until they add nothing.
        """
        rounds = list(items.values)
        if len(rounds) == 1 and not items.exact:
            rounds.append(rounds[0].at_most(Certainty.POSSIBLE))  # it need not be the same item
        is_unrolled = not self.is_vague and self._depth < _DEEPEST_UNROLLING
        if not is_unrolled:
            rounds = [] if self.analysis.is_exhaustive else rounds[:1]
        is_open = self.analysis.is_exhaustive and not (items.exact and is_unrolled)
        self._depth += 1
        passed, goes_on, was_last = [], True, self.is_last_round
        for number, item in enumerate(rounds, 1):
            self.is_last_round = number == len(rounds)
            passed += [self.state.copy()] * is_open
            self.round += 1
            if not (goes_on := body(item)):
                break
        if is_open and items.values:
            shown = self.state.copy()
            self.state = joined([shown], passed)
            was_vague, self.is_vague = self.is_vague, True
            while True:
                before, escaped = self.state.copy(), len(self.summary.escaped)
                self.state = joined([before], [self.state] if body(join(items.values)) else [])
                if (
                    self.state.outline() == before.outline()
                    and len(self.summary.escaped) == escaped
                ):
                    break
            self.is_vague, goes_on = was_vague, True
        self._depth -= 1
        self.is_last_round = was_last
        return goes_on
