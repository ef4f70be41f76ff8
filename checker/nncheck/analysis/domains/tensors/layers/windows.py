"""How many places a sliding window has along each axis."""

from collections.abc import Sequence
from typing import NamedTuple

from nncheck.analysis.domains.tensors.layers.forms import Read
from nncheck.analysis.domains.tensors.layers.settings import per_axis
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.use import Use


class Window(NamedTuple):
    """Along one axis. `padding` is that of each side."""

    kernel: Size
    stride: Size
    padding: Size
    dilation: Size

    @property
    def span(self) -> Size:
        return self.dilation * (self.kernel - 1) + 1

    def places(self, size: Size, rounds_up: bool | None = False) -> Size:
        """Rounding up adds a window that hangs over the end, unless it starts in the padding."""
        slack = 2 * self.padding - self.span + self.stride
        if rounds_up is False or self.stride == 1:
            return (size + slack) // self.stride
        if rounds_up is None or not isinstance(gap := slack - self.padding, int):
            return unknown()
        return (size + (self.padding + self.stride - 1 + min(gap, 0))) // self.stride

    def covered(self, places: Size) -> Size:
        """The least size in which it has so many places."""
        return places * self.stride + (self.span - self.stride - 2 * self.padding)


def windows(use: Use, read: Read, kernel: Sequence[Size], is_dilated: bool = True) -> list[Window]:
    """Without a stride, they do not overlap. Padding by name counts as none."""
    count, stride, padding = len(kernel), read("stride"), read("padding")
    is_tiled = stride.value is None or (stride.is_sequence and not stride.items)
    is_padded = not isinstance(padding.value, str | None)
    return [
        *map(
            Window,
            kernel,
            kernel if is_tiled else per_axis(use, stride, "stride", count),
            per_axis(use, padding, "padding", count, 0) if is_padded else (0,) * count,
            per_axis(use, read("dilation"), "dilation", count) if is_dilated else (1,) * count,
        )
    ]


def slid(
    use: Use,
    tensor: Shape,
    sizes: Sequence[Size],
    sliding: Sequence[Window],
    rounds_up: bool | None = False,
) -> list[Size]:
    made = [window.places(size, rounds_up) for window, size in zip(sliding, sizes, strict=True)]
    if any(isinstance(size, int) and size < 1 for size in made):
        template = "the kernel of {it} covers {}, which does not fit in an input with sizes {}"
        hint = "add padding, shrink the input less before it, or use a larger input"
        use.refuse(template, [window.span for window in sliding], tensor, hint=hint)
    return made


def require_extent(use: Use, tensor: Shape, made: Sequence[Size]) -> None:
    if any(isinstance(size, int) and size < 1 for size in made):
        use.refuse("{it} would make sizes {} of an input with sizes {}", made, tensor)
