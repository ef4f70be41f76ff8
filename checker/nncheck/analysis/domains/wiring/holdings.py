"""What a module holds once its constructor is done, and which of that torch does not know of."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from nncheck.analysis.domains.wiring.domain import Wiring
from nncheck.analysis.domains.wiring.model import BLANK, GIVEN, Fault, Stray, Weight, wire_of
from nncheck.analysis.domains.wiring.stores import constructors
from nncheck.analysis.domains.wiring.weights import drops, has_weights, registered
from nncheck.analysis.index.contents import assigned_later, reached
from nncheck.analysis.names.scopes import Class, Function, Site
from nncheck.analysis.python.kinds import is_inert, is_tensor, leaf_of
from nncheck.analysis.python.parts import reachable, rebuilt
from nncheck.analysis.python.values import (
    Items,
    Object,
    OneOf,
    Table,
    Tracked,
    Value,
    options,
)
from nncheck.types import ANY, TENSOR

_MOST_FOLLOWED = 6
_DEEPEST = 3
_MOVERS = ("_apply", "to", "cuda")


def settle(module: Object, domain: Wiring) -> None:
    """Report the tensors that were meant to be trained, and leave all as a call finds them."""
    cls, state = module.cls, module.state
    assert isinstance(cls, Class)
    later, untrained = assigned_later(cls), set[Tracked]()
    direct = (option for value in state.attributes.values() for option in options(value))
    domain.escape(*(value for value in direct if isinstance(value, Object | Tracked)))

    def may_be_moved(name: str) -> bool:
        """Whether code that is not followed may keep an attribute where the module is."""
        followed = {*reached(cls, "forward"), *constructors(cls)}
        has_mover = any(isinstance(cls.member(mover), Function) for mover in _MOVERS)
        return has_mover or not followed.issuperset(later.get(name, ()))

    def settled(name: str, value: Value, depth: int = 0) -> Value:
        is_holder = isinstance(value, Items | Table | OneOf) and depth < _DEEPEST
        if is_holder and any(isinstance(part, Tracked) for part in reachable(value)):
            return rebuilt(value, lambda _, part: settled(name, part, depth + 1))
        if not isinstance(value, Tracked) or is_inert(value.known):
            return value
        wire, site = wire_of(value), state.sites.get(name, module.site)
        if wire.role in ("parameter", "buffer") and (not depth or value in options(whole)):
            return Tracked(TENSOR, replace(GIVEN, role=wire.role))
        if wire.copy and not wire.weights <= domain.kept:
            weight = min(wire.weights, key=lambda each: each.site.node.start)
            is_sure = wire.copy.is_sure and weight.is_trained
            domain.report(Fault("copy", wire.copy.site, name, weight.site, is_sure))
        elif wire.wants_grad and value not in domain.wrapped:
            if value not in untrained:
                domain.report(Fault("untrained", site, name, is_sure=False))
            untrained.add(value)
        elif wire.role == "plain" and not (wire.weights or may_be_moved(name)):
            stray = frozenset([Stray(site, name)])
            facts = replace(BLANK, least_rank=wire.least_rank, is_float=wire.is_float)
            off_dtype = stray if wire.is_float else frozenset()
            return Tracked(TENSOR, replace(facts, off_device=stray, off_dtype=off_dtype))
        return Tracked(value.known, replace(BLANK, weights=wire.weights, role=wire.role))

    entries = dict(state.attributes)
    for name, whole in state.attributes.items():
        if name in state.buffers:
            entries[name] = Tracked(TENSOR, GIVEN)
        elif name in later and not any(map(_is_lasting, options(whole))):
            is_constructed = set(constructors(cls)).issuperset(later[name])
            entries[name] = whole if is_constructed else Tracked(ANY, BLANK)
        else:
            entries[name] = settled(name, whole)
    module.members.entries = Table.of(entries).entries


def _is_lasting(value: Value) -> bool:
    return isinstance(value, Object | Items | Table) or is_tensor(value)


def unregistered(
    module: Object, kept: Collection[Object | Weight], aside: Collection[Object]
) -> Iterator[tuple[Fault, list[Object]]]:
    """Each plain container with parts that are not `kept`, and the modules among those.

    A module that is set `aside` is meant to be hidden, if its container holds nothing else.
    """
    for name, value in module.state.attributes.items():
        holders = [option for option in options(value) if isinstance(option, Items | Table)]
        found = list(reachable(*holders))
        modules = [part for part in found if isinstance(part, Object) and part.is_module]
        weights = [
            weight
            for part in found
            if leaf_of(part) is part and wire_of(part).role == "parameter"
            for weight in wire_of(part).weights
        ]
        parts: list[Object | Weight] = [*modules, *weights]
        own = registered(module) if modules else set()
        lost = [part for part in parts if part not in kept and part not in own]
        cells = [part for part in found if isinstance(part, Items | Table)]
        is_whole = all(cell.exact for cell in cells) and len(parts) <= _MOST_FOLLOWED
        if not lost or (len(lost) < len(parts) and not is_whole):
            continue  # a loop that registers them is followed only for some
        is_single = is_whole and len(parts) == 1
        if is_single and (parts[0] in aside or _was_given(module, parts[0])):
            continue
        site = module.state.sites.get(name, module.site)
        layers = [part for part in lost if isinstance(part, Object)]
        owned = own | registered(*module.arguments.positional, *module.arguments.named.values())
        weighty = next((layer for layer in layers if has_weights(layer, owned)), None)
        weight = next((part for part in lost if isinstance(part, Weight)), None)
        dropping = None if weighty or weight else next((x for x in layers if drops(x, owned)), None)
        if culprit := weighty or weight or dropping:
            made: Site = culprit.site
            kind = "dict" if isinstance(holders[0], Table) else holders[0].kind
            is_flat = len(found) - len(holders) in (len(modules), len(weights))
            detail = f"{kind} {'layers' if modules else 'parameters'} {'flat' * is_flat}"
            fault = Fault("unregistered", site, name, made, detail=detail)
            yield replace(fault, kind="unregistered dropout") if dropping else fault, layers


def _was_given(module: Object, part: Object | Weight) -> bool:
    given = module.arguments
    return any(value is part for value in reachable(*given.positional, *given.named.values()))
