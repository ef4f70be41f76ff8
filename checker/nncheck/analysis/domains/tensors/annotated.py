"""jaxtyping's annotations: they give inputs their sizes, and the code is held to them."""

from collections.abc import Callable, Iterator, Sequence

from nncheck.analysis.domains.tensors import solving
from nncheck.analysis.domains.tensors.domain import Tensors
from nncheck.analysis.domains.tensors.opens import shape_of
from nncheck.analysis.domains.tensors.shapes import Shape, is_floating
from nncheck.analysis.domains.tensors.sizes import Size, Symbol, atom_of, resolved
from nncheck.analysis.domains.tensors.use import RefusedError, UnknownError, Use
from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.names.imports import is_array
from nncheck.analysis.names.scopes import Function, Scope, Site
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.values import Items, Value
from nncheck.source import tree
from nncheck.types.axes import is_variadic, size_of

_FLOATING = {
    "Float": True,
    "Inexact": True,
    "Complex": True,
    "Int": False,
    "Integer": False,
    "UInt": False,
    "Bool": False,
}
_HINT = "correct the annotation, or the code that gives the tensor"


def has_axes(function: Function) -> bool:
    return "jaxtyping" in function.module.packages


def _patterns(
    scope: Scope, node: tree.Expr | None, value: Value
) -> Iterator[tuple[tree.Subscript, Shape]]:
    """The annotations with axes in a signature, each with the tensor that it describes."""
    if not isinstance(node, tree.Subscript | tree.BinOp) or value is None:
        return
    parts = [node.left, node.right] if isinstance(node, tree.BinOp) else node.indices
    outer = "typing.Union" if isinstance(node, tree.BinOp) else scope.external_name(node.value)
    options = [part for part in parts if not isinstance(part, tree.Constant)]
    if outer in ("typing.Optional", "typing.Union") and len(options) == 1:
        yield from _patterns(scope, options[0], value)
    elif outer in ("builtins.tuple", "typing.Tuple") and isinstance(value, Items) and value.exact:
        for part, item in zip(parts, value.values, strict=False):
            yield from _patterns(scope, part, item)
    elif isinstance(node, tree.Subscript) and is_array(scope, node) and (tensor := shape_of(value)):
        yield node, tensor


def hold(domain: Tensors, function: Function, call: Call, run: Callable[[Call], Value]) -> Value:
    """Follow a call, with its arguments and its result held to their axes."""
    names: dict[str, Size] = {}

    def check(node: tree.Expr | None, value: Value, subject: str, site: Site | None) -> None:
        for annotation, tensor in _patterns(function.parent, node, value):
            at = Site(function, annotation)
            axes = _Axes(Use(domain, function.name, call, site or at), at, tensor, subject, names)
            domain.attempt(lambda _, axes=axes: axes.check(is_result=site is None), axes.use)  # type: ignore[misc]

    for parameter, value in map_arguments(
        function.node.parameters, call.positional, call.named
    ).given.items():
        check(
            parameter.annotation, value, f"`{parameter.name}` of `{function.qualname}`", call.site
        )
    result = run(call)
    check(function.node.returns, result, f"the result of `{function.qualname}`", None)
    return result


class _Axes:
    def __init__(
        self, use: Use, at: Site, tensor: Shape, subject: str, names: dict[str, Size]
    ) -> None:
        assert isinstance(at.node, tree.Subscript)
        self.use, self.tensor, self.subject, self.names = use, tensor, subject, names
        self.kind, written = tree.last_name(at.node.value), at.node.indices[1]
        self.text: object = getattr(written, "value", None)
        if isinstance(written, tree.Quoted):
            self.text = at.scope.module.file.text[written.start : written.end].strip("\"'")

    def check(self, is_result: bool) -> None:
        if not isinstance(self.text, str):
            raise UnknownError
        kind = "annotation-return" if is_result else "annotation-argument"
        parts = self.subject, self.text.strip(), self.tensor
        refusal = RefusedError(
            kind, '{} is annotated with the axes "{}", but has sizes {}', parts, _HINT
        )
        try:
            for pattern, size in self._paired([p.rpartition("=")[2] for p in self.text.split()]):
                if not self._fits(pattern, size):
                    self.use.host.warn(self.use, refusal)
        except RefusedError:
            raise refusal from None
        wanted = _FLOATING.get(self.kind.rstrip("0123456789"))
        if wanted is not None and is_floating(self.tensor.dtype) is (not wanted):
            parts = self.subject, self.kind, self.tensor.dtype  # type: ignore[assignment]
            raise RefusedError(kind, "{} is annotated as `{}`, but has the dtype {}", parts, _HINT)

    def _paired(self, patterns: Sequence[str]) -> Iterator[tuple[str, Size]]:
        spread = [n for n, p in enumerate(patterns) if is_variadic(p)]
        if not spread:
            yield from zip(patterns, self.use.sizes(self.tensor, len(patterns)), strict=True)
            return
        before, after = patterns[: spread[0]], patterns[spread[-1] + 1 :]
        yield from zip(after, self.use.last(self.tensor, len(after)), strict=True)
        if self.tensor.lead is None:
            sizes = self.use.sizes(self.tensor, least=len(before) + len(after))
            yield from zip(before, sizes, strict=False)

    def _fits(self, pattern: str, size: Size) -> bool:
        """False where it takes two axes with different names to be equal."""
        if pattern[0] in "#_?":
            return True
        if pattern.isidentifier() and pattern not in self.names:
            self.names[pattern] = size
            if isinstance(atom := atom_of(size), Symbol) and ".shape[" in atom.name:
                atom.name = pattern
            return True
        try:
            wanted = resolved(size_of(pattern, self.names.__getitem__))
        except KeyError:
            return True
        atoms = [atom_of(each) for each in (wanted, resolved(size))]
        are_named = all(isinstance(a, Symbol) and a.name in self.names for a in atoms)
        is_apart = are_named and atoms[0] is not atoms[1] and not solving.never_equal(wanted, size)
        self.use.equal(wanted, size, "")
        return not is_apart
