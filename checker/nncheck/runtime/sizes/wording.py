"""Word the finding for a size error."""

from collections.abc import Callable, Iterator

from torch import Tensor
from torch.nn import Module

from nncheck.runtime.journal import Fault, Place
from nncheck.runtime.privacy import quotable, shown_class
from nncheck.runtime.sizes.crash import Crash, Operation
from nncheck.runtime.sizes.layer_rules import layer_misfit
from nncheck.runtime.sizes.misfit import Misfit, refused, spelt, wrong_rank
from nncheck.runtime.sizes.names import Names
from nncheck.runtime.sizes.operation_rules import operation_misfit
from nncheck.runtime.sizes.origins import Origin, Step, tensors_among

CODE = "shape-mismatch"
_MOST_TENSORS = 4
_TITLES = {"getitem": "Indexing", "setitem": "Indexing", "": "An operation"}


def misfit_of(crash: Crash, operation: Operation | None) -> Misfit | None:
    """None if the error is not about sizes. torch's words decide only what no rule does."""
    if unpacked := crash.unpacked():
        return wrong_rank(*unpacked)
    if failed := crash.layer():
        misfit, arguments = layer_misfit(*failed), failed[1]
    else:
        arguments = list(operation.arguments) if operation else []
        misfit = operation_misfit(operation.name, arguments) if operation else None
    tensors = list({id(x): x for x in tensors_among(arguments)}.values())[:_MOST_TENSORS]
    # NumPy and Python speak of sizes too, but in other classes of error.
    by_torch = tensors or isinstance(crash.error, RuntimeError)
    return misfit or (refused(tensors) if by_torch and crash.complaint else None)


def fault_for(
    crash: Crash,
    operation: Operation | None,
    place: Place,
    names: Names,
    origin_of: Callable[[Tensor], Origin | None],
) -> Fault | None:
    misfit = misfit_of(crash, operation)
    if misfit is None:
        return None
    origins = list(map(origin_of, misfit.tensors))
    if not (crash.modules or any(origins) or crash.functional()):
        return None  # no layer is involved, and the traceback says it all
    notes: list[tuple[Place, str]] = []
    if failed := crash.layer():
        subject = f"`{names.of(failed[0])}`"
        notes += _built(failed[0], names, "")
    else:
        name = crash.symbol() or (operation.name if operation else "")
        subject = "Unpacking" if crash.unpacked() else _TITLES.get(name, f"`{name}`")
        for module in crash.modules[-1:]:
            subject += f" in `{names.of(module)}`"
            notes += _built(module, names, "")
    makers = [_name(origin.maker, names) if origin else None for origin in origins]
    for tensor, origin, maker in zip(misfit.tensors, origins, makers, strict=True):
        history = list(_history(origin, names)) if origin else []
        notes += history
        if not any(spelt(tensor) in text for text in (misfit.text, *(n[1] for n in history[-1:]))):
            notes.append(
                (place, f"the tensor{f' from `{maker}`' * bool(maker)} is {spelt(tensor)}")
            )
    if crash.complaint and not misfit.has_reason:
        notes.append((place, f"the error is: {quotable(crash.complaint, crash.error)}"))
    text = misfit.text.format(*(f" from `{maker}`" if maker else "" for maker in makers))
    hint = "Make the sizes agree, where the layers are built or before this line."
    return Fault(place, CODE, f"{subject} {text}", hint, tuple(dict.fromkeys(notes)))


def _name(maker: Step | Tensor | None, names: Names) -> str | None:
    match maker:
        case Step(str(operation)):
            return operation
        case Step(Module() as layer):
            return names.of(layer)
        case Tensor():
            return names.of_member(maker)
    return None


def _built(layer: Module, names: Names, more: str) -> Iterator[tuple[Place, str]]:
    if site := names.site(layer):
        name, kind = names.of(layer), shown_class(type(layer))
        yield site.place, f"`{name}`{f' (`{kind}`)' * (name != kind)} {site.words}{more}"


def _history(origin: Origin, names: Names) -> Iterator[tuple[Place, str]]:
    match maker := origin.maker:
        case Step(Module() as layer, sizes, None):
            yield from _built(layer, names, f"; it gave {sizes}" if sizes else "")
        case Step(_, sizes, Place() as place):
            yield place, f"`{_name(maker, names)}` gave {sizes} here"
        case Tensor() if site := names.member_site(maker):
            yield site.place, f"`{_name(maker, names)}` {site.words}, as {spelt(maker)}"
    if change := origin.change:
        by = "indexing" if change.by == "getitem" else f"`{_name(change, names)}`"
        built = None if isinstance(change.by, str) else names.site(change.by)
        if line := built.place if built else change.place:
            yield line, f"{by} {'then ' * (maker is not None)}made it {change.sizes}"
