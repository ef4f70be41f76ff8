"""How many places a sliding window has along each axis."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nncheck.analysis.domains.tensors.layers.forms import Read
from nncheck.analysis.domains.tensors.layers.settings import per_axis
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.use import Given, Use
from nncheck.analysis.python.values import Items

LEAST: dict[str, int | None] = {"stride": 1, "padding": 0, "dilation": 1}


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


def windows(
    use: Use, read: Read, kernel: Sequence[Size], least: Mapping[str, int | None] = LEAST
) -> list[Window]:
    """`least` has the settings that there are, with the least value that torch takes for each.

    Without a stride, the windows do not overlap. Padding by name counts as none.
    """
    columns: list[Sequence[Size]] = [kernel]
    count = len(kernel)
    for name, default in (
        ("stride", kernel),
        ("padding", (0,) * count),
        ("dilation", (1,) * count),
    ):
        given = read(name) if name in least else None
        if given is None or isinstance(given.value, str | None) or _is_empty(given):
            columns.append(default)
        else:
            columns.append(per_axis(use, given, name, count, least[name]))
    return [*map(Window, *columns)]


def _is_empty(given: Given) -> bool:
    return isinstance(given.value, Items) and given.value.exact and not given.value.values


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


def require_extent(use: Use, tensor: Shape, made: Sequence[Size], least: int = 1) -> None:
    if any(isinstance(size, int) and size < least for size in made):
        use.refuse("{it} would make sizes {} of an input with sizes {}", made, tensor)
