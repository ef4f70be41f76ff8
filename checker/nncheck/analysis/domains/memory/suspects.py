"""Tell from the index which definitions may come to a write, so that the rest cost nothing."""

from collections.abc import Callable, Iterable, Iterator

from nncheck.analysis.index.contents import index, methods, reached
from nncheck.analysis.index.predicates import access_path
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Class, Function, Scope, Symbol, Variable
from nncheck.analysis.python.kinds import is_inert
from nncheck.facts import aliasing, library
from nncheck.facts.runtime import WRITE_FLAG
from nncheck.facts.script_types import DICT
from nncheck.source import tree
from nncheck.types import ANY, TENSOR, Instance, TupleType, Type, alternatives

_DISPLAYS = (tree.FString, tree.List, tree.Dict, tree.Set, tree.Tuple, tree.Comprehension)
_CONTAINERS = {
    "builtins.list",
    "builtins.dict",
    "collections.OrderedDict",
    "collections.defaultdict",
}


class Suspects:
    """The full analysis answers whether a class or a function `writes_argument`, and whether a
    class `calls_writer`: a layer that writes what the class gives it.
    """

    def __init__(
        self,
        writes_argument: Callable[[Class | Function], bool],
        calls_writer: Callable[[Class], bool],
    ) -> None:
        self._calls_writer = calls_writer
        self._writes_argument = writes_argument
        self._answers: dict[tuple[object, object], bool] = {}

    def _once(self, subject: object, question: object, answer: Callable[[], bool]) -> bool:
        if (subject, question) not in self._answers:
            self._answers[subject, question] = False  # for a definition that names itself
            self._answers[subject, question] = answer()
        return self._answers[subject, question]

    def has_class(self, cls: Class) -> bool:
        """Whether its `forward` may come to a write."""
        return self._once(
            cls,
            "suspect",
            lambda: self._reaches_write(cls, "forward") or self._has_writing_layer(cls),
        )

    def _reaches_write(self, cls: Class, name: str) -> bool:
        """A helper that it inherits from another file counts only if that writes its arguments."""
        return any(
            self._runs_writer(method)
            if method.module is cls.module or method.name == name
            else self._is_writer(method, False)
            for method in reached(cls, name)
        )

    def has_function(self, function: Function) -> bool:
        """Whether another function may. Most of these handle no tensor, so it asks for more."""
        owner = function.owner if function.owner and function.owner.is_module else None
        if owner and any(_may_be_parameter(owner, target) for target in _written(function)):
            return True
        if function.name == "__init__" or not _handles_tensors(function):
            return False
        if self._runs_writer(function):
            return True
        if owner is None or not _calls_own_attribute(function):
            return False
        if self._reaches_write(owner, function.name):
            return True
        return self._has_writing_layer(owner) and self._calls_writer(owner)

    def _has_writing_layer(self, cls: Class) -> bool:
        return self._once(
            cls, "layers", lambda: any(map(self._builds_writer, reached(cls, "__init__")))
        )

    def _runs_writer(self, function: Function) -> bool:
        def answer() -> bool:
            return any(True for _ in _written(function)) or self._names_writer(
                function, is_built=False
            )

        return self._once(function, "runs", answer)

    def _builds_writer(self, function: Function) -> bool:
        """Whether it sets a flag, names a class that writes, or gives layers to one that may."""
        found = index(function)
        if any(map(_may_be_on, _flags(function))):
            return True
        names: list[object] = [t.attr for t in found.targets if isinstance(t, tree.Attribute)]
        for call in found.outer_calls:
            if call.args[2:] and function.external_name(call.func) == "builtins.setattr":
                names.append(getattr(call.args[1], "value", None))
        if any(isinstance(name, str) and WRITE_FLAG.search(name) for name in names):
            return True
        return self._names_writer(function, is_built=True) or any(
            isinstance(cls := function.resolve(call.func), Class)
            and _gives_layer(function, call)
            and self.has_class(cls)
            for call in found.outer_calls
        )

    def _names_writer(self, function: Function, is_built: bool) -> bool:
        defaults = tree.walk(*filter(None, (p.default for p in function.node.parameters)))
        return self._has_writer(function, [*defaults, *index(function).outer_names], is_built)

    def _has_writer(self, scope: Scope, nodes: list[tree.Node], is_built: bool) -> bool:
        calls = [node for node in nodes if isinstance(node, tree.Call)]
        if calls and any(map(_is_on, _given_flags(scope, calls, calls))):
            return True
        symbols = {scope.resolve(node) for node in nodes if isinstance(node, tree.Expr)}
        return any(
            self._is_writer(symbol, is_built) for symbol in sorted(_own(symbols), key=_order)
        )

    def _is_writer(self, symbol: Class | Function | Variable, is_built: bool) -> bool:
        """Whether it gives a layer that writes its input, or else writes an argument itself."""

        def answer() -> bool:
            match symbol:
                case Class() if symbol.is_module:
                    return self.has_class(symbol) and self._writes_argument(symbol)
                case Class():  # such as an `autograd.Function`
                    forward = symbol.member("forward")
                    return isinstance(forward, Function) and self._runs_writer(forward)
                case Function() if is_built:
                    return any(map(_is_on, _flags(symbol))) or self._names_writer(symbol, True)
                case Function():
                    return self._runs_writer(symbol) and self._writes_argument(symbol)
            return self._has_writer(symbol.scope, [*tree.walk(*symbol.statements)], is_built)

        return self._once(symbol, is_built, answer)


def _own(symbols: Iterable[Symbol | None]) -> Iterator[Class | Function | Variable]:
    for symbol in symbols:
        if isinstance(symbol, Class | Function | Variable):
            home = symbol.scope if isinstance(symbol, Variable) else symbol
            if not (home.module.is_foreign or (home is not symbol and isinstance(home, Function))):
                yield symbol


def _order(symbol: Class | Function | Variable) -> str:
    return symbol.name


def _written(function: Function) -> Iterator[tree.Expr | None]:
    """For each part of a function that may write a tensor, the expression for that tensor."""
    found = index(function)
    for node in found[tree.AugAssign]:
        if _may_be_tensor(function, node.target) and not isinstance(node.value, _DISPLAYS):
            yield node.target
    for target in found.targets:
        match target:
            case tree.Subscript(index=tree.FString() | tree.Constant(value=str())):
                pass
            case tree.Subscript() if _may_be_tensor(function, target.value):
                yield target
    for call in found[tree.Call]:
        func = call.func
        if (
            isinstance(func, tree.Attribute)
            and func.attr.endswith("_")
            and not func.attr.endswith("__")
        ):
            name = function.external_name(func)
            behaviour = aliasing.function(name) if name else aliasing.method(func.attr)
            if behaviour and behaviour.written and not (name or "").startswith("torch.nn.init."):
                yield next(iter(call.args), None) if name else func.value
    if any(keyword.name == "out" for keyword in found[tree.Keyword]) or any(
        map(_may_be_on, _flags(function))
    ):
        yield None


def _may_be_parameter(cls: Class, target: tree.Expr | None) -> bool:
    path = access_path(target)[1:]
    if not path or ".data" in path:
        return False
    assignments = ((f, s) for f in methods(cls) for s in f.statements if isinstance(s, tree.Assign))
    return not {".weight", ".bias"}.isdisjoint(path) or any(
        isinstance(item.value, tree.Call)
        and access_path(item.targets[0])[1:] == path[:1]
        and method.external_name(item.value.func) == "torch.nn.Parameter"
        for method, item in assignments
    )


def _may_be_tensor(function: Function, target: tree.Expr) -> bool:
    """False for a variable that is only ever a number, a string or a container."""
    if not isinstance(target, tree.Name) or target.id not in function.bindings:
        return True
    bindings = function.bindings[target.id]
    steps = [binding.value for binding in bindings if isinstance(binding, tree.AugAssign)]
    kinds = {
        _kind(function, binding) for binding in bindings if not isinstance(binding, tree.AugAssign)
    }
    is_counter = all(isinstance(step, tree.Constant) for step in steps)
    return None in kinds or ("number" in kinds and not is_counter)


def _kind(function: Function, binding: tree.Node) -> str | None:
    match binding:
        case tree.Parameter():
            known = declared(function.parent, binding.annotation)
            is_dict = any(getattr(type_, "name", "") == DICT for type_ in alternatives(known))
            return (
                "container"
                if binding.kind == "**" or is_dict
                else "number"
                if is_inert(known)
                else None
            )
        case tree.Assign(targets=[tree.Name()], value=value) | tree.AnnAssign(value=value):
            made = function.external_name(value.func) if isinstance(value, tree.Call) else None
            if isinstance(value, _DISPLAYS) or made in _CONTAINERS:
                return "container"
            return "number" if isinstance(value, tree.Constant) else None
    return None


def _flags(function: Function) -> list[tree.Expr]:
    if _flags not in function.derived:
        found = index(function)
        function.derived[_flags] = list(_given_flags(function, found[tree.Call], found.outer_calls))
    flags: list[tree.Expr] = function.derived[_flags]
    return flags


def _given_flags(
    scope: Scope, calls: list[tree.Call], named: list[tree.Call]
) -> Iterator[tree.Expr]:
    """The arguments that ask for work in place: by a keyword, or by position in one of torch's."""
    yield from (k.value for call in calls for k in call.keywords if WRITE_FLAG.search(k.name or ""))
    for call in named:
        name = (scope.external_name(call.func) or "") if call.args else ""
        if name.startswith("torch.nn.") and (
            facts := library.layer(name) or aliasing.function(name)
        ):
            yield from (
                a for p, a in zip(facts.parameters, call.args, strict=False) if p == "inplace"
            )


def _is_on(flag: tree.Expr) -> bool:
    return isinstance(flag, tree.Constant) and flag.value is True


def _may_be_on(flag: tree.Expr) -> bool:
    return _is_on(flag) or not isinstance(flag, tree.Constant)


def _gives_layer(function: Function, call: tree.Call) -> bool:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    named = (node.func if isinstance(node, tree.Call) else node for node in given)
    return any(library.layer(function.external_name(node) or "") for node in named)


def _handles_tensors(function: Function) -> bool:
    """By its annotations, its calls of torch, or its place in a module."""
    parameters = function.node.parameters[function.has_receiver :]
    annotations = [function.node.returns, *(parameter.annotation for parameter in parameters)]
    if any(_has_tensor(declared(function.parent, node)) for node in annotations):
        return True
    if index(function).calls_of("backward"):
        return True
    is_untyped = any(
        p.annotation is p.default is None and p.kind not in ("*", "**") for p in parameters
    )
    names = (function.external_name(call.func) or "" for call in index(function).outer_calls)
    uses_torch = any(name.startswith("torch.") for name in names)
    if function.owner is None:
        return uses_torch and (is_untyped or not parameters)
    return function.owner.is_module and (is_untyped or uses_torch)


def _has_tensor(type_: Type) -> bool:
    parts = (
        t.arguments if isinstance(t, Instance) else t.items if isinstance(t, TupleType) else ()
        for t in alternatives(type_)
    )
    return type_ is not ANY and (
        TENSOR in alternatives(type_) or any(_has_tensor(p) for group in parts for p in group)
    )


def _calls_own_attribute(function: Function) -> bool:
    own = index(function).own_attributes
    return any(
        name[1:] in own
        for call in index(function)[tree.Call]
        for name in access_path(call.func)[1:2]
    ) or any(
        name[1:] in own
        for loop in index(function)[tree.For]
        for node in tree.walk(loop.iter)
        if isinstance(node, tree.Expr)
        for name in access_path(node)[1:2]
    )
