"""What the spliced code of a method reads first, to tell in few steps that nothing is new."""

from collections.abc import Callable
from typing import Protocol


class PassOn(Protocol):
    def __call__(self, key: str, receiver: object, result: object, depth: int = 1, /) -> object:
        """What spliced code calls with a result, from `depth` frames out. It gives that back."""


def class_field(index: int) -> str:
    """The attribute of a `Lane` that has the class of one parameter."""
    return f"class{index}"


class Lane:
    """A call needs no `enter` if its arguments have the lane's classes, and any `gate` agrees."""

    leave: PassOn

    def __init__(self) -> None:
        self.gate: Callable[[], bool] | None = None
        self.class0: type | None = None  # the others are read only if this one matches
        self._is_filled = False

    def open(self, classes: tuple[type, ...]) -> None:
        """The classes must be the same each time, since another thread may be reading them."""
        if not self._is_filled:
            for index in range(1, len(classes)):
                setattr(self, class_field(index), classes[index])
            self._is_filled = True
        self.class0 = classes[0]

    def close(self) -> None:
        self.class0 = None
