"""Hold a forward hook or pre-hook to `with_kwargs`, to the module and to its `forward`.

A hook's annotation is wrong only if it cannot describe what is passed. One that is merely narrower
than what mypy knows, such as `nn.Linear` for a module out of `children()`, is accepted.
"""

from collections.abc import Iterator
from typing import NamedTuple

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.erasetype import erase_typevars
from mypy.meet import is_overlapping_types
from mypy.messages import format_type
from mypy.plugin import FunctionSigContext, MethodSigContext
from mypy.types import (
    CallableType,
    FunctionLike,
    TupleType,
    Type,
    UninhabitedType,
    UnionType,
    get_proper_type,
)

from nncheck.facts.names import Framework
from nncheck.mypy import codes
from nncheck.mypy.modules import (
    UNKNOWN,
    checker_of,
    class_named,
    literal_flag,
    signatures,
    without_none,
)
from nncheck.mypy.notes import depend_on_forward


class _Protocol(NamedTuple):
    """What torch passes to a hook, by name, and what it takes back besides None."""

    passed: dict[str, Type]
    result: Type


def check_hook(is_pre_hook: bool, ctx: MethodSigContext) -> FunctionLike:
    return _checked(ctx, ctx.type, is_pre_hook)


def check_global_hook(
    framework: Framework, is_pre_hook: bool, ctx: FunctionSigContext
) -> FunctionLike:
    module = class_named(checker_of(ctx.api), framework.module)
    return _checked(ctx, module, is_pre_hook)


def _checked(
    ctx: MethodSigContext | FunctionSigContext, module: Type, is_pre_hook: bool
) -> FunctionLike:
    checker, signature = checker_of(ctx.api), ctx.default_signature
    passed = dict(zip(signature.arg_names, ctx.args, strict=True))
    if signature.arg_names[:1] != ["hook"] or signature.arg_kinds[0] != nodes.ARG_POS:
        return signature
    if len(passed["hook"]) != 1:
        return signature
    hook = passed["hook"][0]
    with checker.msg.filter_errors(), checker.local_type_map:
        hook_type = get_proper_type(checker.get_expression_type(hook))
    if isinstance(hook_type, FunctionLike):
        overloads = hook_type.items
    else:
        overloads = signatures(hook_type, "__call__")
    if not overloads:
        return signature
    flag = literal_flag(passed["with_kwargs"][0]) if passed.get("with_kwargs") else False
    depend_on_forward(checker, module)
    faults = [
        next(_faults(checker, overload, _protocol(checker, module, is_pre_hook, each)), None)
        for each in ([False, True] if flag is None else [flag])
        for overload in overloads
    ]
    if fault := all(faults) and faults[0]:
        kind = "Forward pre-hook" if is_pre_hook else "Forward hook"
        checker.fail(f"{kind} {fault}", hook, code=codes.HOOK)
    elif isinstance(hook, nodes.LambdaExpr):
        return signature  # mypy takes the types of a lambda's parameters from it.
    loosened = CallableType(
        [UNKNOWN, UNKNOWN],
        [nodes.ARG_STAR, nodes.ARG_STAR2],
        [None, None],
        UNKNOWN,
        signature.fallback,
        is_ellipsis_args=True,
    )
    return signature.copy_modified(arg_types=[loosened, *signature.arg_types[1:]])


def _protocol(
    checker: TypeChecker, module: Type, is_pre_hook: bool, with_kwargs: bool
) -> _Protocol:
    any_tuple = checker.named_generic_type("builtins.tuple", [UNKNOWN])
    keywords = checker.named_generic_type(
        "builtins.dict", [checker.named_type("builtins.str"), UNKNOWN]
    )
    inputs: list[Type] = []
    first_inputs: list[Type] = []
    outputs: list[Type] = []
    for forward in signatures(module, "forward"):
        kinds = zip(forward.arg_kinds, forward.arg_types, strict=True)
        positional = [typ for kind, typ in kinds if kind.is_positional()]
        # A hook sees only the arguments that were passed by position, so any prefix may come.
        inputs += [TupleType(positional[: end + 1], any_tuple) for end in range(len(positional))]
        first_inputs += positional[:1] or [UNKNOWN]
        if forward.is_var_arg or not positional:
            inputs.append(any_tuple)
        never_returns = isinstance(get_proper_type(forward.ret_type), UninhabitedType)
        outputs.append(UNKNOWN if never_returns else forward.ret_type)
    passed = {"module": module, "args": UnionType.make_union(inputs or [any_tuple])}
    if with_kwargs:
        passed["kwargs"] = keywords
    if not is_pre_hook:
        passed["output"] = UnionType.make_union(outputs or [UNKNOWN])
        return _Protocol(passed, passed["output"])
    if with_kwargs:
        return _Protocol(passed, TupleType([UNKNOWN, keywords], any_tuple))
    return _Protocol(passed, UnionType.make_union([*(first_inputs or [UNKNOWN]), *inputs]))


def _faults(checker: TypeChecker, hook: CallableType, protocol: _Protocol) -> Iterator[str]:
    def clash(declared: Type, actual: Type) -> bool:
        return not is_overlapping_types(erase_typevars(declared), erase_typevars(actual))

    def spell(typ: Type) -> str:
        return format_type(erase_typevars(typ), checker.options)

    count = len(protocol.passed)
    fits = hook.min_args <= count <= hook.max_possible_positional_args()
    if not fits or nodes.ARG_NAMED in hook.arg_kinds:
        yield f"must take {count} positional arguments: ({', '.join(protocol.passed)})"
    for index, (name, actual) in enumerate(protocol.passed.items()):
        parameter = hook.argument_by_position(index)
        if parameter and clash(parameter.typ, actual):
            yield f"takes {spell(parameter.typ)} as its {name}, but is passed {spell(actual)}"
    for result in without_none([hook.ret_type]):
        if not isinstance(result, UninhabitedType) and clash(result, protocol.result):
            yield f"returns {spell(result)} in place of {spell(protocol.result)}"
