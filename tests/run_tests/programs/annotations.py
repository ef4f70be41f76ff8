"""Each line that ends in an `expect` comment must be reported, and no other."""

import contextlib
import enum
import functools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Final,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Optional,
    Protocol,
    Self,
    Tuple,
    TypedDict,
    TypeVar,
    overload,
)
from unittest import mock

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch._jit_internal import BroadcastingList2

if TYPE_CHECKING:
    from typing_only import Mode

    from absent_package import Config

x = torch.ones(2, 3)


class Results(nn.Module):
    def pair(self, x: Tensor) -> Tensor:  # expect: annotation-return
        return x, x

    def falls_off(self, x: Tensor) -> Tensor:  # expect: annotation-return
        if x.numel() > 100:
            return x

    def late(self, step: int) -> Tensor:  # expect: annotation-return
        return None if step == 5000 else x

    def last_item(self) -> list[Tensor]:  # expect: annotation-return
        return [x] * 50_000 + [None]

    def nested(self) -> dict[str, list[tuple[Tensor, int]]]:  # expect: annotation-return
        return {"a": [(x, 1), (x, 1.5)]}

    def list_for_tuple(self) -> tuple[Tensor, ...]:  # expect: annotation-return
        return [x]

    def yields(self) -> Iterator[Tensor]:  # expect: annotation-return
        yield x
        yield 1

    @property
    def width(self) -> int:  # expect: annotation-return
        return 3 / 2

    @staticmethod
    def static(size: int) -> str:  # expect: annotation-return
        return size

    @classmethod
    def build(cls) -> Self:
        return cls()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        yield

    def cyclic(self) -> list[list[Any]]:
        items = []
        items.append(items)
        return items


results = Results.build()
results.pair(x), results.falls_off(x), results.last_item(), results.nested()
results.list_for_tuple(), list(results.yields()), results.width, results.static(1), results.cyclic()
for step in range(6000):
    results.late(step)
with results.paused():
    pass


class Ratio(nn.Module):
    def __init__(
        self,
        ratio: int,  # expect: annotation-argument
        scale: float,
        *sizes: int,  # expect: annotation-argument
        block: Tuple[int] = (1,),  # expect: annotation-argument
        **names: str,
    ) -> None:
        ratio = int(ratio)
        super().__init__()


Ratio(0.5, 2, 1, "2", block=(2, 2), first="a")


class Kind(enum.Enum):
    A = 1
    B = 2


class HasSize(Protocol):
    ndim: int

    def size(self) -> object: ...


Width = NewType("Width", int)
Number = TypeVar("Number", int, float)


class Forms(nn.Module):
    def true(
        self,
        a: Sequence[int],
        b: Mapping[str, Tensor],
        c: Callable[[Tensor], Tensor],
        d: type[nn.Module],
        e: HasSize,
        f: Annotated[Width, "pixels"],
        g: Number,
        h: "Optional[Forms]",
        i: torch.LongTensor,
        j: BroadcastingList2[int],
        k: Literal["same", 0, Kind.A],
        m: float,
        n: nn.Linear,
    ) -> None:
        pass

    def false(
        self,
        a: Sequence[int],  # expect: annotation-argument
        b: Mapping[str, Tensor],  # expect: annotation-argument
        c: Callable[[Tensor], Tensor],  # expect: annotation-argument
        d: type[nn.Module],  # expect: annotation-argument
        e: HasSize,  # expect: annotation-argument
        f: Annotated[Width, "pixels"],  # expect: annotation-argument
        g: Number,  # expect: annotation-argument
        h: "Optional[Forms]",  # expect: annotation-argument
        i: torch.LongTensor,  # expect: annotation-argument
        j: BroadcastingList2[int],  # expect: annotation-argument
        k: Literal["same", 0, Kind.A],  # expect: annotation-argument
        m: int,  # expect: annotation-argument
    ) -> None:
        pass

    def commented(self, x, scale):
        # type: (Tensor, int) -> List[Tensor]  # expect: annotation-argument
        return [x]

    def each_commented(
        self,
        x,  # type: Tensor
        scale,  # type: int  # expect: annotation-argument
    ):
        # type: (...) -> Tensor
        return x

    def misspelt(self, x: "Tensr") -> None:  # expect: annotation-unresolved
        pass

    def not_a_type(self, x: torch.tensor) -> None:  # expect: annotation-unresolved
        pass

    def for_checkers(self, mode: "Mode") -> None:  # expect: annotation-argument
        pass

    def half_known(self, config: "Config") -> "list[Config]":  # expect: annotation-return
        return (config,)

    def refuses(self, size: int) -> None:
        range(size)


forms = Forms()
for k in ("same", 0, Kind.A):
    layer = mock.Mock()
    forms.true(x.shape, OrderedDict(a=x), nn.ReLU(), nn.ReLU, x, 1, 1, None, x, (1, 1), k, 1, layer)
forms.false("ab", {1: x}, None, int, 1, 1.0, "1", results, 1, 1.0, False, np.int64(1))
forms.commented(x, 0.5), forms.each_commented(x, 0.5), forms.misspelt(x), forms.not_a_type(x), forms.half_known(1)
forms.for_checkers("max"), forms.for_checkers("median")
for size in (1, 1, "wrong on purpose") * 100:
    with contextlib.suppress(TypeError):
        forms.refuses(size)


class Overloaded(nn.Module):
    @overload
    def forward(self, x: Tensor, both: Literal[False] = False) -> Tensor: ...
    @overload
    def forward(self, x: Tensor, both: Literal[True]) -> tuple[Tensor, Tensor]: ...
    def forward(self, x, both=False):
        return (x, x) if both else x

    @overload
    def swapped(self, both: Literal[True]) -> Tensor: ...  # expect: annotation-return
    @overload
    def swapped(self, both: Literal[False]) -> Tensor | tuple[Tensor, Tensor]: ...
    def swapped(self, both: bool) -> Tensor | tuple[Tensor, Tensor]:
        return (x, x) if both else x

    @overload
    def narrow(self, size: int, /) -> int: ...  # expect: annotation-overload
    @overload
    def narrow(self, *, like: Tensor) -> int: ...
    def narrow(self, *args, **kwargs):
        return 1


overloaded = Overloaded()
overloaded(x), overloaded(x, True), overloaded.swapped(True), overloaded.swapped(False)
overloaded.narrow(1), overloaded.narrow(like=x), overloaded.narrow("wide")


class Named(NamedTuple):
    logits: Tensor
    auxiliary: Tensor  # expect: annotation-attribute


@dataclass(slots=True)
class Boxed:
    loss: float  # expect: annotation-attribute
    mask: Tensor | None = None


class Batch(TypedDict):
    image: Tensor
    label: NotRequired[int]


class Records(nn.Module):
    def named(self) -> Named:
        return Named(x, None)

    def boxed(self) -> list[Boxed]:
        return [Boxed(x.sum())]

    def plain_for_named(self) -> Named:  # expect: annotation-return
        return x, x

    def keyed(
        self,
        good: Batch,
        bad: Batch,  # expect: annotation-argument
    ) -> None:
        pass


records = Records()
records.named(), records.boxed(), records.plain_for_named()
records.keyed({"image": x}, {"image": x, "label": "cat"})


class Shaped(nn.Module):
    def true(self, x: Float[Tensor, "*batch width"]) -> Float[Tensor, "*batch 2*width"]:
        return torch.cat([x, x], -1)

    def axes(self, x: Float[Tensor, "a b"]) -> Float[Tensor, "a b"]:  # expect: annotation-return
        return x.T

    def dtype(self, x: Int[Tensor, "..."]) -> None:  # expect: annotation-argument
        pass


shaped = Shaped()
shaped.true(x), shaped.true(x[0]), shaped.axes(torch.ones(2, 2)), shaped.axes(x), shaped.dtype(x)


class Base(nn.Module):
    depth: int

    def __init__(self) -> None:
        super().__init__()
        self.depth = None  # the subclass sets it before anything can read it
        self.describe()

    def describe(self) -> str:
        return str(self.depth)


class Attributes(Base):
    limit: Final[int]
    names: ClassVar[list[str]] = ["a"]
    weight: nn.Parameter
    bias: Tensor  # expect: annotation-attribute
    mean: Tensor  # expect: annotation-attribute
    head: nn.Linear  # expect: annotation-attribute
    scale: float  # expect: annotation-attribute

    def __init__(self) -> None:
        super().__init__()
        self.depth = self.limit = self.scale = 1
        self.weight = nn.Parameter(x.clone())
        self.register_parameter("bias", None)
        self.register_buffer("mean", None)
        self.head = nn.Identity()
        self.history: list[float] = []  # expect: annotation-attribute

    def forward(self, x: Tensor) -> Tensor:
        self.history.append(x)
        return x * self.weight * self.scale


attributes = Attributes()
attributes.scale = x
torch.func.functional_call(attributes, {"weight": x}, (x,))


def logged(method):
    def wrapper(*args, **kwargs):
        return method(*args, **kwargs)

    return wrapper


def listed(method):
    @functools.wraps(method)
    def wrapper(self, x):
        return [method(self, x[0])]

    return wrapper


class Mixin:
    def helper(self) -> int:  # expect: annotation-return
        return "1"


class Decorated(Mixin, nn.Module):
    @torch.no_grad()
    def forward(self, x: Tensor) -> int:  # expect: annotation-return
        return x

    @logged
    def bare(self) -> int:  # expect: annotation-return
        return x

    @listed
    def judged_inside(self, x: Tensor) -> Tensor:
        return x


decorated = Decorated()
decorated(x), decorated.bare(), decorated.helper(), decorated.judged_inside([x])


class Hooked(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


class WronglyFed(nn.Module):
    def forward(self, x: Tensor) -> Any:  # expect: annotation-argument
        return x


def unpack(module: Hooked, inputs: tuple[dict[str, Tensor]]) -> Tensor:
    return inputs[0]["x"]


def wrong_hook(module: nn.Module, inputs: Tensor, output: Any) -> None:  # expect: annotation-argument
    pass


class Recorder:
    def __call__(self, module, inputs, output: Tensor) -> None:  # expect: annotation-return
        return {"output": output}


hooked, wrongly_fed = Hooked(), WronglyFed()
hooked.register_forward_pre_hook(unpack)
hooked.register_forward_hook(Recorder())
hooked.register_forward_hook(functools.partial(wrong_hook))
wrongly_fed.register_forward_pre_hook(lambda module, inputs: [inputs[0]])
hooked({"x": x}), wrongly_fed(x)


def local_class(wrong):
    class Options:
        pass

    class Local(nn.Module):
        def same(self, options: "Options") -> "Local":
            return self

        def other(self, options: "Options") -> None:  # expect: annotation-argument
            pass

    Local().same(Options())
    Local().other(wrong or Options())
    return Options()


local_class(local_class(None))


class Größe(nn.Module):
    def forward(self, größe: int) -> None:  # expect: annotation-argument
        pass

    def silenced(self, size: int) -> None:  # nncheck: ignore[annotation-argument]
        pass

    def other_code(self, size: int) -> None:  # nncheck: ignore[script]  # expect: annotation-argument
        pass


Größe()("1"), Größe().silenced("1"), Größe().other_code("1")


class Writes(nn.Module):
    def __init__(self, write=False, inplace=False):
        super().__init__()
        self.write, self.inplace = write, inplace

    def forward(self, parts):
        if self.write or self.inplace:
            parts[0][0].add_(1)  # expect: alias-input-write
        return parts[0].clone().add_(1)


class PassesOn(nn.Module):
    def __init__(self):
        super().__init__()
        self.child = Writes(write=True)

    def forward(self, x):
        return self.child([x])


class SaysSo(nn.Module):
    def forward(self, x, inplace=False):
        return x.relu_() if inplace else x.relu()


class WritesThroughLayer(nn.Module):
    def forward(self, x):  # expect: alias-input-write
        return SaysSo()(x, inplace=True)


innocent = Writes()
for _ in range(100):
    innocent([x])
PassesOn()(x.clone()), WritesThroughLayer()(x.clone())
with torch.inference_mode():
    innocent([x.clone()])
