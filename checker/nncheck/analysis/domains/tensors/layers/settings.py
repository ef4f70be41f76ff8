"""Read and check the arguments that many layers have, where they need not be known."""

from collections.abc import Sequence

from nncheck.analysis.domains.tensors import numbers
from nncheck.analysis.domains.tensors.opens import Open, Result, size_of
from nncheck.analysis.domains.tensors.shapes import Shape
from nncheck.analysis.domains.tensors.sizes import Size, quotient, unknown
from nncheck.analysis.domains.tensors.use import Argument, Given, UnknownError, Use
from nncheck.analysis.python.operations import truth
from nncheck.types import ANY


def amount(given: Given) -> Size:
    found = size_of(given.value)
    return unknown() if found is None else found


def counted(use: Use, given: Given, name: str, least: int = 0) -> Size:
    size = amount(given)
    require_least(use, (size,), name, least)
    return size


def require_least(use: Use, sizes: Sequence[Size], name: str, least: int) -> None:
    for size in sizes:
        if isinstance(size, int) and size < least:
            template = f"{{it}} needs `{name}` to be at least {least}, but it is {{}}"
            use.refuse(template, size, kind="argument")


def per_axis(
    use: Use, given: Given, name: str, count: int, least: int | None = 1
) -> tuple[Size, ...]:
    """Such as a kernel size or a stride. Without `least`, torch does not check it."""
    value = given.value
    sizes = (value,) * count if type(value) is int else spread(given, count)
    if len(sizes) != count:
        if least is None:
            raise UnknownError
        template = f"{{it}} is {count}-dimensional, but its `{name}` is {{}}"
        use.refuse(template, sizes, kind="argument", hint="give one number, or one for each axis")
    if least is not None:
        require_least(use, sizes, name, least)
    return sizes


def spread(given: Given, count: int) -> tuple[Size, ...]:
    """As `Given.repeated`. An open argument that the code has indexed is a sequence."""
    facts = getattr(given.value, "facts", None)
    if isinstance(facts, Open) and facts.parts:
        return tuple(amount(Given(given.use, facts.part((n,), f"[{n}]"))) for n in range(count))
    try:
        return given.repeated(count)
    except UnknownError:
        return tuple(unknown() for _ in range(count))


def share(use: Use, size: Size, name: str, parts: Size, parts_name: str) -> Size:
    """What each group or head gets of a size that they have to divide."""
    if parts == 1:
        return size
    template = f"{{it}} needs `{parts_name}` to divide `{name}`, but {{}} does not divide {{}}"
    use.divides(parts, size, template, Argument(parts_name, parts), Argument(name, size))
    return quotient(size, parts)


def require_among(use: Use, given: Given, name: str, options: Sequence[str]) -> None:
    if isinstance(given.value, str) and given.value not in options:
        hint = f"use one of {', '.join(map(repr, options))}"
        use.refuse(f"{{it}} has no `{name}` {{}}", repr(given.value), kind="argument", hint=hint)


def require_probability(use: Use, given: Given, name: str) -> None:
    if isinstance(given.value, int | float) and not 0 <= given.value <= 1:
        template = f"{{it}} needs `{name}` to be between 0 and 1, but it is {{}}"
        use.refuse(template, given.value, kind="argument")


def is_set(use: Use, given: Given) -> bool | None:
    """For a flag that sizes depend on. An open argument of a constructor is tried both ways."""
    found = truth(given.value)
    return numbers.decide(use.host.trail, given.value, use.site.node) if found is None else found


def is_absent(given: Given) -> bool | None:
    try:
        return given.is_none
    except UnknownError:
        return False if given.is_number or given.is_sequence else None


def optional(weights: Shape, *flags: Given) -> Result:
    """Weights that a layer has if all of some flags are set."""
    truths = [truth(flag.value) for flag in flags]
    return None if False in truths else ANY if None in truths else weights
