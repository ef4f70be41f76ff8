"""The interpreter as the wiring rules need it: on all paths, and only into code that may matter."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from nncheck.analysis.domains.wiring.domain import Wiring
from nncheck.analysis.domains.wiring.holdings import settle
from nncheck.analysis.domains.wiring.model import BLANK, GIVEN, Fault, Kind, wire_of
from nncheck.analysis.domains.wiring.signs import signs
from nncheck.analysis.domains.wiring.stores import class_tensors, is_dataclass, kept_arguments
from nncheck.analysis.domains.wiring.weights import drops, has_weights
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, External, Function, Site, Symbol, Variable
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.conditions import Arm
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import Heap
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.kinds import is_constant, is_container, is_module, is_tensor, leaf_of
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import (
    NOTHING,
    Arguments,
    Items,
    Member,
    Object,
    Table,
    Tracked,
    Value,
    options,
    type_of,
)
from nncheck.facts import wiring
from nncheck.source import tree
from nncheck.types import ANY, BOOL, TENSOR

_MOVES = ("to", "cuda", "cpu", "float", "double", "half", "bfloat16", "type", "forward")
_MODE_AT_START = Tracked(BOOL, BLANK)
"""What `training` is to a constructor, and to a function that is not told."""
_PLAIN = ("builtins.", "torch.", "typing.", "abc.")
"""The decorators that neither keep nor convert a result."""
_SOME_LAYER = External("torch.nn.Linear")


@dataclass(slots=True)
class Fresh:
    """A module that is built during a call. It `is_excused` once code does more than apply it."""

    site: Site
    is_excused: bool = False
    use: Site | None = None


class Machine(Interpreter):
    """Outside a constructor, it enters only the modules for which `is_wanted` holds, and those
    that are given a stray. `mode` is what `training` is.
    """

    domain: Wiring

    def __init__(self, world: World, is_wanted: Callable[[Class], bool]) -> None:
        super().__init__(world, dispatch, None)
        self.domain = Wiring(self)
        self.is_wanted = is_wanted
        self.mode: Value = BOOL
        self.is_in_forward = False
        self.fresh: dict[Object, Fresh] = {}
        self.initialised: set[Object] = set()
        self.built: list[Object] = []
        self.frozen: set[Object] = set()
        self.guessed: set[Object] = set()
        """Copies of modules that were passed in, which are taken to have weights."""
        self._optional: set[Object] = set()
        self._spreads: dict[tree.Node, list[Value]] = {}
        self._globals: dict[Variable, Value] = {}
        self._switches = self._switched = 0

    def new(
        self, cls: Class | External, given: Arguments, site: Site, blurs: bool = False
    ) -> Object:
        made = super().new(cls, given, site, blurs)
        construct = made.construct

        def build(made: Object) -> None:
            mode, self.mode = self.mode, _MODE_AT_START
            construct(made)
            if made.is_module and isinstance(cls, Class):
                self._finish(made, cls)
            self.mode = mode

        made.construct = build
        return made

    def _finish(self, made: Object, cls: Class) -> None:
        heap, self.heap = self.heap, Heap()  # so that no caller takes this back
        self.building += 1
        if is_dataclass(cls) and isinstance(last := cls.member("__post_init__"), Function):
            self.run(last, last.node, Arguments([made]), {})
        for name, (site, value) in class_tensors(cls).items():
            if name not in made.state.attributes:
                made.state.sites[name] = site
                made.state.attributes[name] = self.evaluate_in(site.scope, value)
        self.building -= 1
        self.heap = heap
        self.built.append(made)
        settle(made, self.domain)

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        hidden = self._spreads.pop(call.node, [])
        if cls == External("torch.nn.Sequential"):
            call = call.with_positional(*call.positional, *hidden)
        made = self.new(cls, call, call.site)
        if self.forks:
            self._optional.add(made)
        if self.is_in_forward and not self.building and made.is_module:
            self.fresh[made] = Fresh(call.site)
        kept = kept_arguments(cls, call.positional, call.named) if isinstance(cls, Class) else []
        if any(
            is_module(part)
            for value, is_starred in kept
            if is_starred or isinstance(value, Items | Table)
            for part in reachable(value)
        ):
            made.state  # noqa: B018 - its constructor shows whether it registers them
        else:
            self.domain.escape(*call.values)
        return made

    def items(self, value: Value, node: tree.Node) -> Items:
        found = super().items(value, node)
        if not found.exact and any(type(a) is tree.Starred for a in getattr(node, "args", ())):
            self.domain.escape(found)
            self._spreads[node] = found.values
        return found

    def call_function(self, callee: Function, call: Call) -> Value:
        is_plain = self.building or all(name.startswith(_PLAIN) for name in callee.decorators)
        is_known = is_plain and not (callee.is_generator or callee.module.is_foreign)
        if is_known and self._matters(callee, call):
            switched = self._switched
            result = self.run(callee, callee.node, call, {})
            self._switched = switched
            return result
        promised = declared(callee.parent, callee.node.returns)
        return self.domain.unfollowed(callee, call, promised if promised == TENSOR else ANY)

    def _matters(self, callee: Function, call: Call) -> bool:
        if self.building or self.mode is False or signs(callee):
            return True
        return any(isinstance(v, Object) or _is_notable(v) for v in reachable(*call.values))

    def call(self, callee: Value, call: Call) -> Value:
        match callee:
            case Object(is_module=True):
                return self._call_module(callee, call)
            case Member(receiver=Object() as module, name=name) if name.endswith(".__init__"):
                if len(_super_arguments(call.node)) != 1:  # which leaves it unbound
                    self.initialised.add(module)
            case Member(receiver=Object() as module, name=name):
                self._note_method(module, name.rpartition(".")[2], call)
                if name.endswith((".bfloat16", ".type")):
                    return module
            case External(name=name):
                if (result := self._call_external(name, call)) is not NOTHING:
                    return result
        return super().call(callee, call)

    def unfollowed(self, callee: Value, call: Call, known: Value = ANY) -> Value:
        """A constructor that is not known may run `nn.Module`'s, unless `super` looks past that."""
        if tree.last_name(getattr(call.node, "func", None)) == "__init__":
            after = [call.site.scope.external_name(cls) for cls in _super_arguments(call.node)[:1]]
            if after != ["torch.nn.Module"] and isinstance(receiver := self._receiver(), Object):
                self.initialised.add(receiver)
        return super().unfollowed(callee, call, known)

    def _note_method(self, module: Object, name: str, call: Call) -> None:
        if name == "__setattr__":
            self.domain.escape(*call.values)
        is_set = name == "train" and call.get(0, "mode", True) is not True
        if is_set or name in ("eval", "requires_grad_", "parameters", "load_state_dict"):
            self.frozen.add(module)
        if module in self.fresh and name not in _MOVES and not is_container(module):
            self.fresh[module].is_excused |= name not in ("train", "eval") or drops(module)
        elif module in self.fresh and module in self.frozen:
            self.fresh[module].is_excused = True

    def _call_external(self, name: str, call: Call) -> Value:
        """NOTHING leaves the call to the usual models."""
        first = call.get(0, "x")
        if name in wiring.DROPOUTS and call.get(2, "training", _MODE_AT_START) is _MODE_AT_START:
            self._note_dropout("dropout", name, call.get(1, "p", 0.5), call)
        elif name == wiring.ATTENTION and (call.exact or "dropout_p" in call.named):
            self._note_dropout("attention", name, call.get(4, "dropout_p", 0.0), call)
        elif name.endswith(".__init__") and name.startswith("torch.") and isinstance(first, Object):
            self.initialised.add(first)
        elif name == "torch.is_grad_enabled":
            return self.mode
        elif name == "builtins.float" and isinstance(first, int | float):
            return float(first)
        elif name == "copy.deepcopy" and is_module(first):
            if isinstance(first, Object):
                return self.new(first.cls, first.arguments, call.site)
            self.guessed.add(made := self.new(_SOME_LAYER, Arguments(exact=False), call.site))
            return made
        elif name == wiring.PARAMETER and self.is_in_forward and not self.building:
            is_trained = call.get(1, "requires_grad", True) is True
            if is_trained and wire_of(first).off_device and not self._may_be_once():
                self.domain.report(Fault("layer", call.site, "Parameter"))
                return Tracked(TENSOR, GIVEN)
            return Tracked(TENSOR, BLANK)
        return NOTHING

    def _note_dropout(self, kind: Kind, name: str, rate: Value, call: Call) -> None:
        if self.mode is not False or self._switched or leaf_of(rate):
            return
        if not any(case is None or case == 0 for case in options(rate)):
            is_sure = isinstance(rate, float) and not self.forks
            self.domain.report(Fault(kind, call.site, name.rpartition(".")[2], is_sure=is_sure))

    def _call_module(self, module: Object, call: Call) -> Value:
        if (fresh := self.fresh.get(module)) and not self._switched:
            fresh.use = fresh.use or call.site
        is_entered = isinstance(module.cls, External) or is_container(module)
        if isinstance(module.cls, Class) and not is_entered:
            is_entered = self.is_wanted(module.cls) or any(map(_is_notable, call.values))
        if not is_entered:
            return self.domain.unfollowed(module, call, ANY)
        result = super().call(module, call)
        if module in self._optional and module.torch_classes[0] in wiring.SQUASHES:
            return Tracked(TENSOR, replace(wire_of(result), squash=None))
        return result

    def judge_fresh(self) -> None:
        """Report the modules that a call has built and applied."""
        used = [(module, fresh) for module, fresh in self.fresh.items() if fresh.use]
        inner = {part for module, _ in used for part in module.state.attributes.values()}
        given = [
            part
            for module in self.fresh
            for part in reachable(*module.arguments.positional, *module.arguments.named.values())
        ]
        older = [part for part in given if isinstance(part, Object) and part not in self.fresh]
        for module, fresh in used:
            name = module.cls.name.rpartition(".")[2]
            parts = (self.fresh.get(part) for part in module.state.attributes.values())  # type: ignore[arg-type]
            if fresh.is_excused or module in inner or any(p and p.is_excused for p in parts):
                continue
            arguments = *module.arguments.positional, *module.arguments.named.values()
            if any(wire_of(part).role == "parameter" for part in reachable(*arguments)):
                continue
            if has_weights(module, older):
                self.domain.report(Fault("layer", fresh.site, name, fresh.use))
            elif self.mode is False and drops(module, older):
                rate = module.state.layer_arguments.get("p", 0.5)
                if not leaf_of(rate):
                    is_sure = isinstance(rate, float)
                    self.domain.report(Fault("dropout layer", fresh.site, name, None, is_sure))
        self.fresh = {}

    def attribute(self, owner: Value, name: str, node: tree.Node) -> Value:
        if name == "training" and not isinstance(owner, External):
            return self.mode
        value = super().attribute(owner, name, node)
        if not isinstance(owner, Object) or isinstance(value, Member):
            return value
        if owner in self.fresh and not is_container(owner) and self._receiver() is not owner:
            self.fresh[owner].is_excused |= name != "forward"
        is_weight = (value is ANY and name == "bias") or value is TENSOR
        return Tracked(TENSOR, GIVEN) if is_weight and isinstance(owner.cls, External) else value

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if isinstance(owner, Object) and owner.is_module:
            self._note_part(owner, name, value, node)
        if isinstance(owner, Object) and owner in self.fresh and not self.building:
            self.fresh[owner].is_excused |= not is_container(owner)
        elif not self.building:
            self._note_kept(value)
        if isinstance(owner, Object) and not self.building:
            value = self._replacing(owner.state.attributes.get(name), value)
        super().set_attribute(owner, name, value, node)

    def assign(self, target: tree.Expr, value: Value) -> None:
        if type(target) is tree.Name:
            value = self._replacing(self.frame.variables.get(target.id), value)
        super().assign(target, value)

    def _replacing(self, old: Value, new: Value) -> Value:
        """A stray that some path replaces is taken for a placeholder, which is never used."""
        gone = wire_of(old).off_device - wire_of(new).off_device if self.forks else None
        if not gone or not (new is ANY or is_tensor(new) or isinstance(new, Tracked)):
            return new
        return Tracked(type_of(new), replace(wire_of(new), moved=wire_of(new).moved | gone))

    def set_item(self, owner: Value, key: Value, value: Value, node: tree.Node) -> None:
        if not self.building:
            self._note_kept(value)
        super().set_item(owner, key, value, node)

    def _note_part(self, owner: Object, name: str, value: Value, node: tree.Node) -> None:
        parts = [option for option in options(value) if not isinstance(option, Items | Table)]
        is_plain = type(node) is tree.Attribute and self.building and not self.forks
        if not (is_plain and owner is self._receiver()):  # else what it holds in the end counts
            self.domain.escape(*parts)
        if owner in self.initialised or owner in self.domain.kept or not self.building:
            return
        registers = tree.last_name(getattr(node, "func", None)).startswith(("register", "add_"))
        is_part = any(is_module(v) or wire_of(v).role in ("parameter", "buffer") for v in parts)
        if (is_part or registers) and isinstance(owner.cls, Class):
            self.initialised.add(owner)  # what follows has the same cause
            site, is_sure = self.site(node), not self.forks
            self.domain.report(Fault("late init", site, name, owner.site, is_sure))

    def _note_kept(self, value: Value) -> None:
        """A module that is stored may be built only once."""
        kept = [v for v in reachable(value) if isinstance(v, Object) and v in self.fresh]
        for module in kept if kept and self._may_be_once() else ():
            self.fresh[module].is_excused = True

    def _may_be_once(self) -> bool:
        """Whether the code that is running tests the state of its module."""
        bodies = (node.body for node in self.stack if isinstance(node, tree.FunctionDef))
        nodes = [node for body in bodies for node in tree.walk(*body)]
        tests = [node.test for node in nodes if isinstance(node, tree.If | tree.IfExp)]
        own = {
            parameter.name
            for node in self.stack
            for parameter in getattr(node, "parameters", [])[:1]
        }
        is_tested = any(tree.last_name(part) in own for part in tree.walk(*tests))
        return is_tested or any(isinstance(node, tree.Try) for node in nodes)

    def condition(self, test: tree.Expr) -> Value:
        value = super().condition(test)
        self._switches += isinstance(value, Tracked) and not is_tensor(value)
        return value

    def branch(self, test: tree.Expr, value: Value, body: Arm, orelse: Arm) -> Value:
        """Code that a caller's flag, or a changing attribute, switches may follow the mode."""
        is_switch, self._switches = bool(self._switches), 0
        if not is_switch or self.mode is not False:
            return super().branch(test, value, body, orelse)
        results: list[Value] = []

        def noted(arm: Arm) -> Arm:
            return lambda: results.append(arm()) or results[-1]  # type: ignore[func-returns-value]

        self._switched += 1
        result = super().branch(test, value, noted(body), noted(orelse))
        self._switched -= not any(each is NOTHING for each in results)  # else all the rest depends
        return result

    def binary(self, node: tree.Node, left: Value, op: str, right: Value) -> Value:
        is_zero = op == "*" and any(is_constant(v) and v == 0 for v in (left, right))
        if is_zero and not any(leaf_of(v) or isinstance(v, Items) for v in (left, right)):
            return 0.0
        return super().binary(node, left, op, right)

    def value_of(self, symbol: Symbol | None) -> Value:
        """A module that a file builds at its top is that very object to the file's functions."""
        if not (isinstance(symbol, Variable) and symbol.scope.parent is None):
            return super().value_of(symbol)
        if symbol not in self._globals:
            self._globals[symbol] = value = super().value_of(symbol)
            if is_module(value) and symbol.value is not None:
                outer, self.is_in_forward = self.is_in_forward, False
                self._globals[symbol] = self.evaluate_in(symbol.scope, symbol.value)
                self.is_in_forward = outer
        return self._globals[symbol]

    def start(self, mode: Value, is_in_forward: bool) -> None:
        """Get ready for another call, from the state that the constructors left."""
        self.mode, self.is_in_forward = mode, is_in_forward
        self.steps = self._switches = self._switched = 0


def _super_arguments(node: tree.Node) -> list[tree.Expr]:
    match node:
        case tree.Call(func=tree.Attribute(value=tree.Call(args=arguments))):
            return arguments
    return []


def _is_notable(value: Value) -> bool:
    wire = wire_of(value)
    return bool(wire.off_device or wire.off_dtype or wire.squash)
