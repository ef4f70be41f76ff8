"""The helpers that stand between a model and its settings or its data."""

from collections.abc import Callable

from nncheck.analysis.domains.tensors.opens import Open
from nncheck.analysis.names.scopes import External, Function
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.running import Running
from nncheck.analysis.python.values import Items, Object, Tracked, Value
from nncheck.types import ANY, INT, Instance

NOT_READ = ("einops", "tqdm")
"""The libraries whose functions are known, installed or not."""


def _first(machine: Running, call: Call) -> Value:
    return call.get(0, "iterable", call.named.get("module", ANY))


def _range(machine: Running, call: Call) -> Value:
    return machine.call(External("builtins.range"), Call(call.positional, site=call.site))


def _rows(machine: Running, dataset: Value, call: Call) -> Value:
    """A dataset, as an iterator of unknown length with one item for all that it gives."""
    if isinstance(dataset, Object) and isinstance(dataset.cls.member("__getitem__"), Function):
        with machine.unobserved():
            return Items("iterator", [machine.item(dataset, INT, call.node)], exact=False)
    return dataset


def _loader(machine: Running, call: Call) -> Value:
    rows = _rows(machine, call.get(0, "dataset"), call)
    batched = call.with_positional(rows, *call.positional[1:])
    return machine.domain.function("torch.utils.data.DataLoader", batched, ANY)


def _split(machine: Running, call: Call) -> Value:
    parts = machine.items(call.get(1, "lengths"), call.node)
    return Items("list", [call.get(0, "dataset")] * len(parts.values)) if parts.exact else ANY


def _hyperparameters(machine: Running, model: Object, call: Call) -> Value:
    """Lightning keeps the arguments of the constructor that calls this."""
    scope, fields = machine.frame.scope, Open("unknown")
    if isinstance(scope, Function) and not call.positional:
        names = (each.name for each in scope.node.parameters if len(scope.bindings[each.name]) == 1)
        fields.parts.update({name: machine.frame.variables[name] for name in names})
    machine.set_attribute(model, "hparams", Tracked(_SETTINGS, fields), call.node)
    return None


_SETTINGS = Instance("argparse.Namespace")
FUNCTIONS: dict[str, Callable[[Running, Call], Value]] = {
    **{f"tqdm{part}.tqdm": _first for part in ("", ".auto", ".autonotebook", ".notebook")},
    **{f"tqdm{part}.trange": _range for part in ("", ".auto", ".autonotebook", ".notebook")},
    **{f"torch.utils.data{part}.DataLoader": _loader for part in ("", ".dataloader")},
    "torch.utils.data.random_split": _split,
    "torch.utils.data.Subset": _first,
    "torch.nn.DataParallel": _first,
    "torch.nn.parallel.DistributedDataParallel": _first,
}
METHODS: dict[str, Callable[[Running, Object, Call], Value]] = {
    "save_hyperparameters": _hyperparameters,
}
