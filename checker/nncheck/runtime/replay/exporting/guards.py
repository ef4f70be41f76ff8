"""Listen to what a trace assumes about sizes, and to where it reads the values of tensors.

torch keeps one line for each assumption, which may be a library's. This keeps the user's.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from itertools import takewhile
from types import FrameType
from typing import Any

import torch

from nncheck.runtime.journal import Place
from nncheck.runtime.replay.axes import Axis
from nncheck.runtime.replay.exporting.sites import Site, nearest_site
from nncheck.runtime.scope import Scope, absolute, stack_from

_SYMBOLIC_MACHINERY = ("torch.fx.experimental.sym", "torch.fx.experimental.recording", __name__)
_UNKNOWNS = ("create_unbacked_symint", "create_unbacked_symfloat", "create_unbacked_symbool")
_READS_A_VALUE = "local_scalar_dense"


@dataclass(frozen=True, slots=True, eq=False)
class Guard:
    """A condition on sizes or values that the exported program relies on.

    It is `in_python` if Python code outside torch needed the answer, and not one of torch's
    operators. `library` is that code's line, where it is not the user's.
    """

    condition: Any  # Any: sympy is untyped
    site: Site | None
    in_python: bool
    library: Place | None

    @property
    def pins(self) -> bool:
        """Whether it says that something that grows with the sizes equals a number."""
        condition = self.condition
        is_equation = condition.is_Equality and any(side.is_number for side in condition.args)
        return bool(is_equation) and "Mod" not in str(condition)

    @property
    def fixes(self) -> bool:
        return self.pins and any(side.is_Symbol for side in self.condition.args)


@dataclass(frozen=True, slots=True)
class Unknown:
    """A number that only real tensors have: an element, or the size of a result like `x[mask]`."""

    site: Site | None
    is_size: bool


@dataclass
class Assumptions:
    """The keys of `axes` and `unknowns` are torch's symbols."""

    scope: Scope
    guards: list[Guard] = field(default_factory=list)
    axes: dict[object, Axis] = field(default_factory=dict)
    unknowns: dict[object, Unknown] = field(default_factory=dict)

    @contextmanager
    def listening(self, inputs: Sequence[object]) -> Iterator[None]:
        """`inputs` are the leaves of the call that is exported."""
        from torch._subclasses.fake_tensor import FakeTensorMode  # these are slow to import
        from torch.fx.experimental.symbolic_shapes import ShapeEnv

        places = {id(leaf): place for place, leaf in enumerate(inputs)}

        def on_fake(fake: torch.Tensor, real: object = None, *_: object) -> None:
            if id(real) in places and not fake.is_nested:
                for dimension, size in enumerate(fake.shape):
                    if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol:
                        self.axes.setdefault(size.node.expr, (places[id(real)], dimension))

        with ExitStack() as patches:
            patches.enter_context(after_each_call(FakeTensorMode, "from_tensor", on_fake))
            patches.enter_context(after_each_call(ShapeEnv, "_log_guard", self._on_guard))
            for name in _UNKNOWNS:
                patches.enter_context(after_each_call(ShapeEnv, name, self._on_unknown))
            yield

    def axes_of(self, guard: Guard) -> set[Axis]:
        return {self.axes[each] for each in guard.condition.free_symbols if each in self.axes}

    def fixed_axes(self) -> set[Axis]:
        return {axis for guard in self.guards if guard.fixes for axis in self.axes_of(guard)}

    def broken_by(self, sizes: Mapping[Axis, int]) -> Iterator[Guard]:
        """The guards that a call of these sizes fails, less those on a path that it never takes."""
        from sympy import Integer  # type: ignore[import-untyped]  # torch has loaded it

        values = {symbol: Integer(sizes[axis]) for symbol, axis in self.axes.items()}
        elsewhere: set[Axis] = set()
        for guard in self.guards:
            axes = self.axes_of(guard)
            if axes and axes.isdisjoint(elsewhere) and _is_false(guard.condition, values):
                elsewhere |= axes if guard.in_python else set()
                yield guard

    def _on_guard(self, _: object, kind: str, condition: Any, *__: object) -> None:  # Any: sympy's
        if "suppressed" in kind:
            return
        frames = _traced_frames()
        asker = next(frame for frame in frames if not _is_machinery(frame))
        site = nearest_site(((frame, frame.f_lasti) for frame in frames), self.scope)
        in_python = not _module_of(asker).startswith(("torch.", "nncheck."))
        library = Place(absolute(asker.f_code.co_filename), asker.f_lineno) if in_python else None
        # With `strict=True` Dynamo reads the user's code, and no frame runs it.
        if not site and (read := torch._guards.TracingContext.extract_stack()):
            lines = [Place(absolute(each.filename), each.lineno or 0) for each in reversed(read)]
            site = next((Site(line) for line in lines if self.scope.has_path(line.path)), None)
            in_dynamo = _module_of(asker).startswith("torch._dynamo")
            in_python = in_dynamo and site is not None and site.place == lines[0]
        if library and self.scope.has_path(library.path):
            library = None
        self.guards.append(Guard(condition, site, in_python, library))

    def _on_unknown(self, number: Any, *_: object) -> None:  # Any: a SymInt or its kin
        frames = _traced_frames()
        site = nearest_site(((frame, frame.f_lasti) for frame in frames), self.scope)
        is_size = not any(frame.f_code.co_name == _READS_A_VALUE for frame in frames)
        for symbol in number.node.expr.free_symbols:
            self.unknowns[symbol] = Unknown(site, is_size)


def _traced_frames() -> list[FrameType]:
    """The stack up to the replay's own code: a fork has the program's frames beyond that."""
    frames = stack_from(sys._getframe(1))
    return list(takewhile(lambda each: not _module_of(each).endswith("exporting.attempts"), frames))


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_machinery(frame: FrameType) -> bool:
    """Whether a frame only passes on a question about a symbol, as `SymInt.__int__` does."""
    module = _module_of(frame)
    return module == "torch" or module.startswith(_SYMBOLIC_MACHINERY)


def _is_false(condition: Any, values: Mapping[object, int]) -> bool:  # Any: sympy is untyped
    try:
        settled = condition.xreplace(values)
        return not getattr(settled, "free_symbols", None) and not settled
    except (ArithmeticError, AssertionError, TypeError, ValueError):  # as for a division by zero
        return True


@contextmanager
def after_each_call(cls: type, name: str, action: Callable[..., None]) -> Iterator[None]:
    """Call `action` with the result and the positional arguments of each call of a method."""
    method = getattr(cls, name)

    @wraps(method)
    def telling(receiver: object, *args: object, **kwargs: object) -> object:
        result = method(receiver, *args, **kwargs)
        action(result, *args)
        return result

    setattr(cls, name, telling)
    try:
        yield
    finally:
        setattr(cls, name, method)
