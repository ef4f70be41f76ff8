"""Follow constructors: what they store, and whether `nn.Module.__init__` has run by then."""

from nncheck.analysis.domains.wiring.domain import Wiring
from nncheck.analysis.domains.wiring.holdings import settle
from nncheck.analysis.domains.wiring.model import BLANK, Fault, wire_of
from nncheck.analysis.domains.wiring.stores import (
    class_tensors,
    is_dataclass,
    kept_arguments,
)
from nncheck.analysis.index.contents import index, reached
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.scopes import Class, External, Function, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.heap import Heap
from nncheck.analysis.python.interpreter import Interpreter
from nncheck.analysis.python.kinds import is_module
from nncheck.analysis.python.parts import reachable
from nncheck.analysis.python.values import (
    Arguments,
    Items,
    Member,
    Object,
    Table,
    Tracked,
    Value,
    options,
)
from nncheck.facts import library, wiring
from nncheck.source import tree
from nncheck.types import ANY, BOOL

MODE_AT_START = Tracked(BOOL, BLANK)
"""What `training` is to a constructor, and to a function that is not told."""
_SOME_LAYER = External("torch.nn.Linear")


class Building(Interpreter):
    """`mode` is what `training` is."""

    domain: Wiring

    def __init__(self, world: World) -> None:
        super().__init__(world, dispatch, None)
        self.domain = Wiring(self)
        self.mode: Value = BOOL
        self.built: list[Object] = []
        self.initialised: set[Object] = set()
        self.frozen: set[Object] = set()
        self.fixed: set[Object] = set()
        """Those of the `frozen` that are plainly not meant to be trained."""
        self.copies: set[Object] = set()
        self.guessed: set[Object] = set()
        """Copies of modules that were passed in, which are taken to have weights."""
        self._spreads: dict[tree.Node, list[Value]] = {}
        """The samples of what a star hides in a call."""
        self._wiped: dict[Object, dict[str, Site]] = {}
        """The parts that a module has lost to a second run of `nn.Module.__init__`."""

    def new(
        self, cls: Class | External, given: Arguments, site: Site, blurs: bool = False
    ) -> Object:
        made = super().new(cls, given, site, blurs)
        construct = made.construct

        def build(made: Object) -> None:
            mode, self.mode = self.mode, MODE_AT_START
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
        for name, site in self._wiped.pop(made, {}).items():
            is_read = any(name in index(f).own_attributes for f in reached(cls, "forward"))
            if is_read and name not in made.state.attributes and made.state.exact:
                self.domain.report(Fault("second init", site, name, made.site))
        settle(made, self.domain)

    def instantiate(self, cls: Class | External, call: Call) -> Value:
        hidden = self._spreads.pop(call.node, [])
        if cls == External("torch.nn.Sequential"):
            call = call.with_positional(*call.positional, *hidden)
        made = self.new(cls, call, call.site)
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

    def call(self, callee: Value, call: Call) -> Value:
        first = call.get(0, "x")
        match callee:
            case Member(receiver=Object() as module, name=name):
                self._note_method(module, name.rpartition(".")[2], call)
            case External(name=name) if name.startswith("torch.") and name.endswith(".__init__"):
                if isinstance(first, Object):
                    self._initialise(first, call)
                elif call.exact and not call.values and library.layer(name.rpartition(".")[0]):
                    self._note_unbound(call)
            case External(name=name) if name in wiring.WRAPPERS and is_module(first):
                return first
            case External(name="builtins.map") if len(call.positional) == 2 and self.building:
                items = self.items(call.positional[1], call.node)
                mapped = [self.call(first, Call([item], site=call.site)) for item in items.values]
                return self.make(call.node, Items("iterator", mapped, items.exact))
            case External(name="copy.deepcopy") if isinstance(first, Object) and first.is_module:
                self.copies.add(made := self.new(first.cls, first.arguments, call.site))
                return made
            case External(name="copy.deepcopy") if is_module(first):
                self.guessed.add(made := self.new(_SOME_LAYER, Arguments(exact=False), call.site))
                self.copies.add(made)
                return made
        return super().call(callee, call)

    def _initialise(self, module: Object, call: Call) -> None:
        """A second run forgets the parts that the module has by then."""
        if module in self.initialised and self.building and not self.forks:
            attributes = module.state.attributes
            lost = [
                n for n, v in attributes.items() if is_module(v) or wire_of(v).role == "parameter"
            ]
            self._wiped.setdefault(module, {}).update(dict.fromkeys(lost, call.site))
            left = {name: value for name, value in attributes.items() if name not in lost}
            self.alter(module.members, Table.of(left, module.state.exact))
        self.initialised.add(module)

    def _note_unbound(self, call: Call) -> None:
        if isinstance(module := self._receiver(), Object):
            self.initialised.add(module)  # what follows has the same cause
            self.domain.report(Fault("unbound init", call.site, is_sure=not self.forks))

    def _note_method(self, module: Object, name: str, call: Call) -> None:
        is_set = name == "train" and call.get(0, "mode", True) is not True
        if name == "__init__" and len(_super_arguments(call.node)) != 1:  # one leaves it unbound
            self._initialise(module, call)
        elif name == "__setattr__":
            self.domain.escape(*call.values)
        elif is_set or name in ("eval", "requires_grad_", "parameters", "load_state_dict"):
            self.frozen.add(module)
            if name == "eval" or (name == "requires_grad_" and call.get(0, name[:-1]) is False):
                self.fixed.add(module)

    def unfollowed(self, callee: Value, call: Call, known: Value = ANY) -> Value:
        """A constructor that is not known may run `nn.Module`'s, unless `super` looks past that."""
        if tree.last_name(getattr(call.node, "func", None)) == "__init__":
            after = [call.site.scope.external_name(cls) for cls in _super_arguments(call.node)[:1]]
            if after != ["torch.nn.Module"] and isinstance(receiver := self._receiver(), Object):
                self.initialised.add(receiver)
        return super().unfollowed(callee, call, known)

    def set_attribute(self, owner: Value, name: str, value: Value, node: tree.Node) -> None:
        if isinstance(owner, Object) and owner.is_module:
            self._note_part(owner, name, value, node)
        super().set_attribute(owner, name, value, node)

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


def _super_arguments(node: tree.Node) -> list[tree.Expr]:
    match node:
        case tree.Call(func=tree.Attribute(value=tree.Call(args=arguments))):
            return arguments
    return []
