"""Recurrent layers, their cells, and their states."""

from nncheck.analysis.domains.tensors.layers.forms import Attributes, Signature
from nncheck.analysis.domains.tensors.layers.inputs import (
    present,
    ranked,
    require_floats,
    require_sizes,
    take_rank,
    trailing,
)
from nncheck.analysis.domains.tensors.layers.packing import Packed, packed
from nncheck.analysis.domains.tensors.layers.settings import (
    amount,
    counted,
    is_set,
    optional,
    require_among,
    require_probability,
)
from nncheck.analysis.domains.tensors.opens import Open, Result
from nncheck.analysis.domains.tensors.shapes import Shape, weight
from nncheck.analysis.domains.tensors.sizes import Size, unknown
from nncheck.analysis.domains.tensors.table import constructors, layers
from nncheck.analysis.domains.tensors.use import Given, Use
from nncheck.analysis.python.values import Tracked, Value
from nncheck.types import ANY

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_SETTINGS: dict[str, Value] = {
    "bias": True, "batch_first": False, "dropout": 0.0, "bidirectional": False, "proj_size": 0,
}  # fmt: skip
_GATED = Signature("input_size hidden_size", num_layers=1, **_SETTINGS)
_PLAIN = Signature("input_size hidden_size", num_layers=1, nonlinearity="tanh", **_SETTINGS)
_MOST_NAMED = 8
"""The weights of deeper layers are only counted."""


@constructors("RNN GRU LSTM")
def _build(use: Use) -> Attributes:
    signature = _PLAIN if use.name == "RNN" else _GATED
    own, read = signature.stored(use), signature.reader(use)
    taken, hidden, depth = (
        counted(use, read(n), n, 1) for n in ("input_size", "hidden_size", "num_layers")
    )
    projected = counted(use, read("proj_size"), "proj_size")
    template = "{it} needs `proj_size` to be less than `hidden_size`, {}, but it is {}"
    use.at_least(hidden, projected + 1, template, hidden, projected)
    require_among(use, read("nonlinearity"), "nonlinearity", ("tanh", "relu"))
    require_probability(use, read("dropout"), "dropout")
    directions, made = _directions(use, read("bidirectional")), _made(hidden, projected)
    suffixes = ("", "_reverse")[:directions] if isinstance(directions, int) else ("",)
    named = depth if isinstance(depth, int) and depth <= _MOST_NAMED else 1

    def weights(name: str, inputs: Size, *copies: Size) -> Attributes:
        found = _weights(use, name, inputs, hidden, made, read("bias"), copies)
        return found | (
            {f"weight_hr{name}": weight(*copies, made, hidden)} if projected != 0 else {}
        )

    for level in range(named):
        for suffix in suffixes:
            own |= weights(f"_l{level}{suffix}", made * directions if level else taken)
    if (others := depth - named) != 0 or not isinstance(directions, int):
        own |= weights(
            ".deeper",
            made * directions,
            (others * directions if isinstance(directions, int) else unknown()),
        )
    return own | {"input_size": taken, "hidden_size": hidden, "num_layers": depth}


def _directions(use: Use, flag: Given) -> Size:
    is_both = is_set(use, flag)
    return unknown() if is_both is None else 1 + is_both


def _made(hidden: Size, projected: Size) -> Size:
    return hidden if projected == 0 else projected if isinstance(projected, int) else unknown()


def _weights(
    use: Use,
    name: str,
    taken: Size,
    hidden: Size,
    made: Size,
    bias: Given,
    copies: tuple[Size, ...] = (),
) -> Attributes:
    rows = *copies, _GATES[use.name.removesuffix("Cell")] * hidden
    biases = {f"bias_{part}{name}": optional(weight(*rows), bias) for part in ("ih", "hh")}
    return {f"weight_ih{name}": weight(*rows, taken), f"weight_hh{name}": weight(*rows, made)} | {
        key: value for key, value in biases.items() if value is not None or not name
    }


@layers("RNN GRU LSTM")
def _run(use: Use) -> Result:
    given, hidden = use(0, "input"), use.own("hidden_size").size
    directions = _directions(use, use.own("bidirectional"))
    made, rows = (
        _made(hidden, amount(use.own("proj_size"))),
        use.own("num_layers").size * directions,
    )
    if not (given.is_tensor or _is_input(given)):
        return _run_packed(use, packed(given), rows, made, directions)
    take_rank(use, tensor := given.tensor, next(iter(_given_states(use)), None), 2)
    sizes = use.sizes(tensor, 3, 2, usual=1)
    use.takes(use.own("input_size").size, tensor, sizes[-1], "features", "input_size")
    require_floats(use, tensor)
    batch: tuple[Size, ...] = ()
    if len(sizes) == 3:
        batch_first = is_set(use, use.own("batch_first"))
        batch = (unknown() if batch_first is None else sizes[1 - batch_first],)
    result = use.made(tensor.ending(1, [made * directions]), "hidden_size", made * directions)
    return result, _states(use, (rows, *batch), made, hidden, tensor.dtype)


def _is_input(given: Given) -> bool:
    facts = getattr(given.value, "facts", None)
    return isinstance(facts, Open) and facts.source == "input"


def _run_packed(
    use: Use, sequences: Packed | None, rows: Size, made: Size, directions: Size
) -> Result:
    """Also for an input that is not known, and so may be packed."""
    batch, hidden = sequences.batch if sequences else unknown(), use.own("hidden_size").size
    if sequences is None:
        return ANY, _states(use, (rows, batch), made, hidden, None)
    step, (features,) = trailing(use, sequences.step, 1)
    use.takes(use.own("input_size").size, step, features, "features", "input_size")
    result = use.made(Shape([made * directions]), "hidden_size", made * directions)
    return Tracked(ANY, Packed(batch, result)), _states(use, (rows, batch), made, hidden, None)


def _given_states(use: Use) -> list[Shape | None]:
    given = use(1, "hx", None)
    if use.name.startswith("LSTM"):
        return [*map(present, given.items)] if given.is_sequence else []
    return [present(given)]


def _states(
    use: Use, first: tuple[Size, ...], made: Size, hidden: Size, dtype: str | None
) -> Result:
    """Check those that it is given, and give the new ones."""
    is_pair = use.name.startswith("LSTM")
    widths = (made, hidden)[: 1 + is_pair]
    if use(1, "hx", None).is_sequence and not is_pair:
        use.refuse("{it} takes one state, but gets a sequence", hint="pass only the hidden state")
    states = _given_states(use) if first or use.name != "RNNCell" else []  # that one broadcasts
    for state, width, noun in zip(states, widths, ("a hidden state", "a cell state"), strict=False):
        if state:
            require_sizes(use, state, (*first, width), noun)
    if states and states[0]:
        require_floats(use, states[0], "state")
    new = [use.made(Shape((*first, width), dtype), "hidden_size", width) for width in widths]
    return tuple(new) if is_pair else new[0]


@constructors("RNNCell GRUCell LSTMCell")
def _build_cell(use: Use) -> Attributes:
    taken, hidden = (
        counted(use, use(n, name), name) for n, name in enumerate(("input_size", "hidden_size"))
    )
    bias = use(2, "bias", True)
    own: Attributes = {"input_size": taken, "hidden_size": hidden, "bias": bias.value}
    if use.name == "RNNCell":
        own["nonlinearity"] = use(3, "nonlinearity", "tanh").value
    return own | _weights(use, "", taken, hidden, hidden, bias)


@layers("RNNCell GRUCell LSTMCell")
def _step(use: Use) -> Result:
    tensor, hidden = use(0, "input").tensor, use.own("hidden_size").size
    take_rank(use, tensor, next(iter(_given_states(use)), None), 1)
    *batch, features = ranked(use, tensor, 2, 1) or (unknown(), unknown())
    use.takes(use.own("input_size").size, tensor, features, "features", "input_size")
    require_floats(use, tensor)
    return _states(use, tuple(batch), hidden, hidden, tensor.dtype)
