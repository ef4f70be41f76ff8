"""Tell from their text which definitions may come to a write, so that the rest cost nothing."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from nncheck.analysis.names.scopes import Class, Function, Module, Scope, Symbol, Variable
from nncheck.facts.runtime import FRAMEWORKS
from nncheck.source import tree

_WRITE = re.compile(
    r"""[-+*/&|^%]= | (?<!["'])\]\ *=(?!=) | (?<!init)\.\w*[^\W_]_\( | ,\s*out\ *= | inplace""",
    re.VERBOSE,
)
_FLAG = re.compile(
    r"inplace\W*(?:bool\W*)?True|(?:elu6?|silu|swish|mish|hard\w+|threshold|dropout\w*)\([^()]*True",
    re.IGNORECASE,
)
_SHORT_CONSTRUCTOR = 15
_OWN_WRITE = re.compile(r"self\.([\w.]+)(?<!\.data)(?:\[.*\] *= | *[-+*/]= |\.(?!requires_)\w+_\()")
_MAY_BE_SET = re.compile(r"inplace *= *(?!False)")
_KEYED_STORE = re.compile(r"\[\w+\] *= *(?=[a-z])")
_NO_WRITE = re.compile(  # a comment, the counting of indices, and the default after an annotation
    r"\s#.*| (?:[ijk]|\w*idx) \+= |(: (?:\w+\.)?(?:[A-Z]\w+|list|dict|tuple)\[[^=\n]*\]) *="
)
_TENSOR = re.compile(r"(?:: |-> )(?:\w+\.)?Tensor|\.backward\(")
_CALLED_ON_SELF = re.compile(r"\bself\.\w+[(:\[)]")
_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.]*")
_OF_SELF = re.compile(r"\b(?:self|super\([^()]*\))\.(\w+)")
_LAYER_ARGUMENT = re.compile(r"(?<![\w.])([A-Z]\w*)\((?:[^()]*[,=])?\s*nn\.")


class Suspects:
    """`writes_argument` gives the full analysis' answer for a class or a function."""

    def __init__(self, writes_argument: Callable[[Class | Function], bool]) -> None:
        self._writes_argument = writes_argument
        self._classes: dict[Class, bool] = {}
        self._writers: dict[tuple[Symbol, bool], bool] = {}

    def has_class(self, cls: Class) -> bool:
        """Whether its `forward` may come to a write."""
        if cls not in self._classes:
            self._classes[cls] = False  # for a class that names itself
            self._classes[cls] = self._has_own_write(cls) or self._has_writing_layer(cls)
        return self._classes[cls]

    def _has_own_write(self, cls: Class, method: str = "forward") -> bool:
        """Whether a method may write by other means than a submodule."""
        return any(map(self._runs_writer, _reached(cls, method)))

    def has_function(self, function: Function) -> bool:
        """Whether another function may. Most of these handle no tensor, so it asks for more."""
        owner, text = function.owner, text_of(function)
        if owner is not None and owner.is_module and _writes_parameter(owner, text):
            return True
        if function.name == "__init__":
            return False
        parameters = function.node.parameters[function.has_receiver :]
        is_untyped = any(p.annotation is p.default is None and p.kind[0] != "*" for p in parameters)
        names_torch = any(f"{name}." in text for name in _names_of_torch(function.module))
        if owner is None:
            is_likely = names_torch and (is_untyped or not parameters)
        else:
            is_likely = owner.is_module and (is_untyped or names_torch)
        if not (is_likely or _TENSOR.search(text)):
            return False
        if _WRITE.search(code := _KEYED_STORE.sub("", text)):
            return True
        if self._mentions(function.parent, code, is_built=False):
            return True
        if owner is None or not owner.is_module or _is_assembly(owner):
            return False
        return bool(_CALLED_ON_SELF.search(text)) and (
            self._has_own_write(owner, function.name) or self._has_writing_layer(owner)
        )

    def _has_writing_layer(self, cls: Class) -> bool:
        return any(map(self._builds_writer, _reached(cls, "__init__")))

    def _runs_writer(self, function: Function) -> bool:
        text = text_of(function)
        return bool(_WRITE.search(text)) or self._mentions(function.parent, text, is_built=False)

    def _builds_writer(self, function: Function) -> bool:
        """Whether it sets a flag, names a class that writes, or gives layers to one that may."""
        text = text_of(function)
        given = map(function.parent.lookup, _LAYER_ARGUMENT.findall(text))
        return (
            bool(_MAY_BE_SET.search(text))
            or self._mentions(function.parent, text, is_built=True)
            or any(isinstance(cls, Class) and self.has_class(cls) for cls in given)
        )

    def _mentions(self, scope: Scope, text: str, is_built: bool) -> bool:
        return ("True" in text and bool(_FLAG.search(text))) or any(
            self._is_writer(symbol, is_built) for symbol in _mentioned(scope, text)
        )

    def _is_writer(self, symbol: Symbol, is_built: bool) -> bool:
        """Whether it gives a layer that writes its input, or else writes an argument itself."""
        if (key := (symbol, is_built)) not in self._writers:
            self._writers[key] = False
            match symbol:
                case Class() if symbol.is_module:
                    self._writers[key] = self.has_class(symbol) and self._writes_argument(symbol)
                case Function() if is_built:
                    self._writers[key] = self._mentions(symbol.parent, text_of(symbol), is_built)
                case Function():
                    self._writers[key] = self._runs_writer(symbol) and self._writes_argument(symbol)
                case Variable(scope=scope, statements=statements):
                    texts = (scope.module.file.text[item.start : item.end] for item in statements)
                    self._writers[key] = any(self._mentions(scope, t, is_built) for t in texts)
        return self._writers[key]


def _writes_parameter(cls: Class, text: str) -> bool:
    """Whether a method may write one by its name, with gradients on."""
    if "no_grad" in text:
        return False
    return any(
        path.endswith(("weight", "bias"))
        or re.search(rf"\.{path} = [\w.]*Parameter\(", cls.module.file.text)
        for path in _OWN_WRITE.findall(text)
    )


@lru_cache(maxsize=1)
def _names_of_torch(module: Module) -> set[str]:
    imports = (item for item in module.statements if isinstance(item, tree.Import))
    aliases = (alias for item in imports if item.module is None for alias in item.names)
    return {*FRAMEWORKS, *(a.asname for a in aliases if a.asname and a.name in FRAMEWORKS)}


def _is_assembly(cls: Class) -> bool:
    """Whether a class is a whole model, by the length of its constructor."""
    constructor = cls.member("__init__")
    return isinstance(constructor, Function) and len(constructor.statements) > _SHORT_CONSTRUCTOR


def _reached(cls: Class, name: str) -> list[Function]:
    """The methods of that name, and all that they mention on `self`."""
    bases = [base for base in cls.mro if isinstance(base, Class)]
    names, found = [name], []
    for each in names:
        for method in (f for base in bases for f in base.functions_by_name.get(each, ())):
            found.append(method)
            names += [n for n in dict.fromkeys(_OF_SELF.findall(text_of(method))) if n not in names]
    return found


@lru_cache(maxsize=1024)
def text_of(function: Function) -> str:
    """Its parameters and body, without the docstring and what only looks like a write."""
    source, node = function.module.file.text, function.node
    match function.statements:
        case [tree.ExprStmt(value=tree.Constant()), *body] | [*body]:
            code = source[body[0].start : max(item.end for item in body)] if body else ""
    return _NO_WRITE.sub(r"\1 ", f"{source[node.end : node.closing]}\n{code}")


def _mentioned(scope: Scope, text: str) -> Iterator[Symbol]:
    bindings = scope.module.bindings
    for dotted in dict.fromkeys(_NAME.findall(text)):
        first, *rest = dotted.split(".")
        if first in bindings or "*" in bindings or first in scope.bindings:
            symbol = scope.lookup(first)
            while (
                rest
                and isinstance(symbol, Module | Class)
                and (inner := symbol.member(rest.pop(0)))
            ):
                symbol = inner
            home = symbol.scope if isinstance(symbol, Variable) else symbol
            if isinstance(symbol, Class | Function | Variable) and not (
                isinstance(home, Scope) and home.module.is_foreign
            ):
                yield symbol
