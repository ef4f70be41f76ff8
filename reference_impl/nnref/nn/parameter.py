"""The tensors that a module registers when they are assigned to it."""

import copy
from typing import Self

from nnref._tensor import Tensor, require_tensor


class _Member(Tensor):
    """A new leaf on the memory of another tensor."""

    def __init__(self, data: Tensor | None, requires_grad: bool) -> None:
        source = Tensor() if data is None else require_tensor("data", data)
        self._adopt(source._data)
        self._counter = source._counter
        self.requires_grad = requires_grad


class Parameter(_Member):
    """A tensor that is trained."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        super().__init__(data, requires_grad)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Unlike a plain tensor, the copy has no gradient and shares memory with nothing."""
        twin = memo[id(self)] = copy.copy(self)
        twin._data = self._data.copy(order="K")
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(_Member):
    """A tensor that is state, and is not trained. `state_dict` holds it if it is `persistent`."""

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        super().__init__(data, data is not None and data.requires_grad)
        self.persistent = persistent
