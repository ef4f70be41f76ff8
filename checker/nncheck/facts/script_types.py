"""TorchScript's types, in the one type model. `ANY` is a type that is not known."""

from nncheck.types import BOOL, COMPLEX, FLOAT, INT, NONE, STR, TENSOR, Instance, Type, union

NUMBER = Instance("numbers.Number")
"""torch's `Scalar`: the type of `x.item()`."""
TOP = Instance("typing.Any")
"""A written `Any`. In TorchScript every value fits it, and next to nothing can be done with it."""
DEVICE = Instance("torch.device")
GENERATOR = Instance("torch.Generator")
DTYPE = Instance("torch.dtype")
MODULE = Instance("torch.nn.Module")

LIST, DICT, TUPLE = "builtins.list", "builtins.dict", "builtins.tuple"
DICT_KEYS = (STR, INT, FLOAT, BOOL, COMPLEX, TENSOR, DEVICE, TOP)


def list_of(item: Type) -> Instance:
    return Instance(LIST, (item,))


def dict_of(key: Type, value: Type) -> Instance:
    return Instance(DICT, (key, value))


def optional(type_: Type) -> Type:
    return union((type_, NONE))


def held(type_: object, container: str) -> tuple[Type, ...]:
    """The type arguments of `type_` if it is that container, else none."""
    return type_.arguments if isinstance(type_, Instance) and type_.name == container else ()
