"""Names from libraries that are known without reading them, and so need not be installed."""

from nncheck.analysis.names.scopes import Function, Scope
from nncheck.source import tree


def imported_from(scope: Scope, name: str, packages: tuple[str, ...]) -> str | None:
    """The dotted name of what is imported from one of these packages, installed or not."""
    if scope.module.packages.isdisjoint(packages) and not isinstance(scope, Function):
        return None
    statements = scope.bindings.get(name) or scope.module.bindings.get(name)
    if not statements or not isinstance(statement := statements[0], tree.Import):
        return None
    for alias in statement.names:
        whole = f"{statement.module}.{alias.name}" if statement.module else alias.name
        if (alias.asname or alias.name.partition(".")[0]) == name and whole.split(".")[
            0
        ] in packages:
            return whole if statement.module or alias.asname else name
    return None


def is_array(scope: Scope, node: tree.Subscript) -> bool:
    """Whether it is one of jaxtyping's annotations, such as `Float[Tensor, "b n"]`."""
    if "jaxtyping" not in scope.module.packages or len(node.indices) != 2:
        return False
    first = (tree.dotted(node.value) or "").partition(".")[0]
    return (
        imported_from(scope, first, ("jaxtyping",)) is not None
        and tree.last_name(node.value) != "PyTree"
    )
