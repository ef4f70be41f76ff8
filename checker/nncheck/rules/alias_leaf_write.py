"""alias-leaf-write: a tensor that requires grad is written while autograd watches, which raises."""

from collections.abc import Iterator

from nncheck.analysis.domains.memory.domain import is_parameter
from nncheck.analysis.domains.memory.model import Gradient, Write, Written
from nncheck.analysis.domains.memory.survey import Run
from nncheck.analysis.index.contents import index
from nncheck.analysis.index.predicates import access_path, structure
from nncheck.analysis.names.scopes import Class, Function, Scope
from nncheck.facts.aliasing import stops_gradients
from nncheck.rules.alias_base import Hazard
from nncheck.source import tree

_CODE = "alias-leaf-write"
_HINT = "To update it, write under `torch.no_grad()`. Otherwise make a new tensor."
_SIMPLE = (tree.Assign, tree.AnnAssign, tree.ExprStmt, tree.Return)


def find(run: Run) -> Iterator[Hazard]:
    for written in run.writes:
        write, target, gradient, _ = written
        last = target.last("leaf", "detach", "data")
        if not write.is_tracked or write.is_inferring or (last and last.how != "leaf"):
            continue
        definition = target.place.definition
        if (
            gradient is Gradient.LEARNED
            and definition
            and is_parameter(target.place, target.place.template)
        ):
            if not (_may_be_frozen(run, written) or _may_run_untracked(run.summary.scope)):
                name = target.place.name
                what = f"the parameter `{name}`" if name[0] != "." else "a parameter"
                message = f"this writes {what}, which autograd does not allow"
                notes = [(definition, "the parameter is made here, and requires grad")]
                yield Hazard(_CODE, write, target, message, _HINT, notes, run.kind == "forward")
        elif (last and not _may_be_frozen(run, written)) or _is_descent(write):
            message = "this writes a leaf that requires grad, which autograd does not allow"
            yield Hazard(_CODE, write, target, message, _HINT, is_sure=False)


def _may_be_frozen(run: Run, written: Written) -> bool:
    """Whether a class that has to do with a parameter turns off its gradient, or everyone's."""
    memory = written.target.place
    scopes = [run.summary.scope, *(step.site.scope for step in written.write.trail)]
    scopes += [memory.definition.scope] if memory.definition else []
    owners = {scope.owner for scope in scopes if isinstance(scope, Function) and scope.owner}
    bases = {base for owner in owners for base in owner.mro if isinstance(base, Class)}
    path = set(memory.name.split(".")[1:])
    named = (names for base in bases for method in base.functions for names in _frozen(method))
    return any(not names or names & path or memory.origin != "argument" for names in named)


def _frozen(method: Function) -> Iterator[set[str]]:
    """For each statement that may turn gradients off, the attributes of the receiver in it."""
    own = method.node.parameters[0].name if method.node.parameters else ""
    for statement in method.statements:
        nodes = list(tree.walk(statement)) if isinstance(statement, _SIMPLE) else []
        if any(map(_may_freeze, nodes)):
            paths = (access_path(node) for node in nodes if isinstance(node, tree.Attribute))
            yield {path[1][1:] for path in paths if path[:1] == [own]}


def _may_freeze(node: tree.Node) -> bool:
    match node:
        case (
            tree.Keyword(name="requires_grad", value=flag)
            | tree.Assign(targets=[tree.Attribute(attr="requires_grad")], value=flag)
            | tree.Call(func=tree.Attribute(attr="requires_grad_"), args=[flag])
        ):
            return not (isinstance(flag, tree.Constant) and flag.value is True)
    return isinstance(node, tree.Attribute) and node.attr == "from_pretrained"


def _may_run_untracked(function: Scope) -> bool:
    """Whether a caller in its file stops gradients, or it is private and left to a framework."""
    others = [item for item in function.module.definitions() if isinstance(item, Function)]
    reached = [function]
    for callee in reached:
        if callee.name in ("forward", "__init__"):
            continue
        callers = [
            f for f in others if any(a.attr == callee.name for a in index(f)[tree.Attribute])
        ]
        called = (f.external_name(call.func) or "" for f in callers for call in index(f)[tree.Call])
        names = (*called, *(name for caller in callers for name in caller.decorators))
        if any(map(stops_gradients, names)) or (callee.name.startswith("_") and not callers):
            return True
        reached += [caller for caller in callers if caller not in reached]
    return False


def _is_descent(write: Write) -> bool:
    """Whether it adds a tensor's own gradient to it, in a function that calls `backward`."""
    scope, node = write.site
    match node:
        case tree.AugAssign(target=target) | tree.Call(func=tree.Attribute(value=target)):
            gradient = structure(tree.Attribute(0, 0, target, "grad"))
            is_added = any(
                structure(part) == gradient
                for part in tree.walk(node)
                if isinstance(part, tree.Attribute)
            )
            return is_added and bool(index(scope).calls_of("backward"))
    return False
