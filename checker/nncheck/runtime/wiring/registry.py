"""Whether a weight has an owner: a module that registers it, or an optimizer that was given it."""

from collections.abc import Iterable, Iterator

from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer

from nncheck.runtime.census import living, tree


def weights_of(modules: Iterable[Module]) -> Iterator[Tensor]:
    for module in modules:
        table = vars(module).get("_parameters", {})
        yield from (weight for weight in table.values() if weight is not None)


class Registry:
    def __init__(self, model: Module) -> None:
        self._in_model = set(map(id, weights_of(tree(model).values())))
        self._living: list[Module | Optimizer] | None = None

    def orphans(self, weights: Iterable[Tensor], hidden: Iterable[Module] = ()) -> list[Tensor]:
        """Those that need training and have no owner, other than the `hidden` layers."""
        left = [each for each in weights if each.requires_grad and id(each) not in self._in_model]
        if not left:
            return []
        if self._living is None:  # slow, so it is left for the last step before a finding
            self._living = living(Module, Optimizer)
        inside = tree(*hidden)
        others = [x for x in self._living if isinstance(x, Module) and id(x) not in inside]
        owned = set(map(id, weights_of(tree(*others).values())))
        for optimizer in (each for each in self._living if isinstance(each, Optimizer)):
            groups = vars(optimizer).get("param_groups", ())
            owned.update(id(weight) for group in groups for weight in group["params"])
        return [each for each in left if id(each) not in owned]
