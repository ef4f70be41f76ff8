"""The signature with which a module is called."""

from mypy.plugin import AttributeContext, MethodSigContext
from mypy.subtypes import find_member
from mypy.types import FunctionLike, Overloaded, Type

from nncheck.mypy.modules import UNKNOWN, checker_of, instance_of, signatures
from nncheck.mypy.notes import ORIGINAL, depend_on_forward, note


def like_forward(ctx: AttributeContext) -> Type:
    """What the stubs' descriptor gives for `__call__`, at a fraction of its cost to mypy."""
    module = instance_of(ctx.type)
    return _scripted(ctx) or (module and find_member("forward", module, ctx.type)) or UNKNOWN


def scripted_forward(ctx: MethodSigContext) -> FunctionLike:
    return _scripted(ctx) or ctx.default_signature


def _scripted(ctx: AttributeContext | MethodSigContext) -> FunctionLike | None:
    instance = instance_of(ctx.type)
    original = note(instance, ORIGINAL) if instance and instance.extra_attrs else None
    if not original or not (overloads := signatures(original, "forward")):
        return None
    depend_on_forward(checker_of(ctx.api), original)
    return Overloaded(overloads) if len(overloads) > 1 else overloads[0]
