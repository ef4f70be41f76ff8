"""The arguments with which a module or a function is traced."""

from nncheck.analysis.domains.tracing.model import DType, Flow, flow_of, is_traced
from nncheck.analysis.index.arguments import map_arguments
from nncheck.analysis.names.annotations import declared
from nncheck.analysis.names.scopes import Function, Site, defaults_to_none
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.kinds import is_inert, is_tensor
from nncheck.analysis.python.parts import rebuilt
from nncheck.analysis.python.values import (
    Items,
    Table,
    Tracked,
    Value,
    either,
    known_of,
    options,
    widened,
)
from nncheck.source import tree
from nncheck.types import ANY, NONE, TENSOR, alternatives, union

_DEEPEST = 3
_DTYPES: dict[str | None, DType] = {
    "torch.BoolTensor": "bool", "torch.LongTensor": "int", "torch.IntTensor": "int",
    "torch.FloatTensor": "float",
}  # fmt: skip


def any_inputs(function: Function, skipped: int, site: Site, has_options: bool) -> Call:
    """For the required parameters, and if it `has_options` for the others too."""
    call = Call(site=site, exact=not has_options)
    for position, parameter in enumerate(function.node.parameters[skipped:]):
        is_input = not position and defaults_to_none(parameter)  # where all is optional
        if parameter.kind == "**" or (parameter.default and not (has_options or is_input)):
            continue
        value = _any_input(function, parameter)
        value = (
            value if has_options else either(each for each in options(value) if each is not None)
        )
        if parameter.kind == "keyword":
            call.named[parameter.name] = value
        else:
            call.positional.append(value)
    return call


def _any_input(function: Function, parameter: tree.Parameter) -> Value:
    cases = alternatives(declared(function.parent, parameter.annotation))
    promised, default = union(cases - {NONE}) if cases != {NONE} else ANY, parameter.default
    if promised is ANY and isinstance(default, tree.Constant) and default.value is not None:
        return widened(default.value)
    written = tree.walk(*filter(None, [parameter.annotation]))
    names = {function.parent.external_name(each) for each in written if isinstance(each, tree.Expr)}
    dtypes = [_DTYPES[name] for name in names if name in _DTYPES]
    flow = Flow(source=Site(function, parameter), is_given=True, is_batched=True)
    value: Value = promised if is_inert(promised) else Tracked(promised, flow)
    if is_tensor(promised):
        value = Tracked(TENSOR, flow._replace(dtype=dtypes[0] if len(dtypes) == 1 else ""))
    is_optional = NONE in cases or defaults_to_none(parameter)
    return either((value, None)) if is_optional else value


def as_inputs(function: Function | None, skipped: int, call: Call, has_options: bool) -> Call:
    """What a program passes, of which the converter knows no more than the form."""
    parameters = function.node.parameters[skipped:] if function else []
    places = map_arguments(parameters, range(len(call.positional)), {n: n for n in call.named})
    by_place = {place: parameter for parameter, place in places.given.items()}

    def given(place: int | str, value: Value) -> Value:
        parameter = by_place.get(place)
        if function and parameter and known_of(value) is ANY:
            return _any_input(function, parameter)
        return _given(value, Site(function, parameter) if function and parameter else None)

    positional = [given(place, value) for place, value in enumerate(call.positional)]
    named = {name: given(name, value) for name, value in call.named.items()}
    for parameter in parameters if has_options else ():
        if function and parameter.default and parameter not in places.given:
            named[parameter.name] = _any_input(function, parameter)
    return Call(positional, named, call.exact, call.site)


def _given(value: Value, source: Site | None, depth: int = 0) -> Value:
    if is_traced(value) or is_tensor(value):
        old = flow_of(value)
        flow = Flow("", source, True, True, old.dtype, old.rank, is_batched=old.rank != 0)
        return Tracked(TENSOR, flow)
    if isinstance(value, Items | Table) and depth < _DEEPEST:
        return rebuilt(value, lambda _, part: _given(part, source, depth + 1))
    return known_of(value)
