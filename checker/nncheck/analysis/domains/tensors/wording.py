"""Say what does not fit, in the user's own names, at the place where it can be mended."""

from collections.abc import Mapping
from math import gcd

from nncheck.analysis.domains.tensors.shapes import Level, Maker, Shape
from nncheck.analysis.domains.tensors.sizes import Expression, Size, resolved, spelled, terms_of
from nncheck.analysis.domains.tensors.trail import Clash
from nncheck.analysis.domains.tensors.use import Argument, Received, RefusedError, Use
from nncheck.analysis.names.scopes import Class, External, Function, Scope, Site
from nncheck.analysis.python.values import Items, Object, options
from nncheck.facts import library
from nncheck.source import tree

_LONGEST_QUOTE = 40
_MOST_MODULES = 5000
_HINTS = {
    "mismatch": "make the two sizes agree",
    "rank": "add or drop an axis, for example with `unsqueeze` or `flatten`",
    "argument": "give the layer arguments that it accepts",
    "dtype": "convert the tensor, for example with `.float()` or `.long()`",
    "broadcast": "give both the same sizes, for example with `squeeze` or `unsqueeze`",
}
_UNSURE = "make the two sizes agree; as it is, the class works only where they happen to be equal"


def clash(
    use: Use,
    refusal: RefusedError,
    level: Level,
    built_at: Mapping[Object, Level],
    is_certain: bool,
) -> Clash:
    is_built = use.layer is not None and built_at.get(use.layer) in level
    kind = "mismatch" if refusal.kind == "rank" else refusal.kind
    kind = "argument" if is_built and kind == "mismatch" else kind
    tensors = [getattr(part, "tensor", part) for part in refusal.parts]
    makers = [each.maker for each in tensors if isinstance(each, Shape) and each.maker]
    chain = [Level(use.site, None, level), *level] if level.site != use.site else [*level]
    blamed = _blamed(chain, makers)
    speaker = _Speaker(use, blamed, built_at)
    speaker.is_of_weights = isinstance(next(iter(refusal.parts), None), Argument)
    it = (
        speaker.name(use.layer, is_built) if use.layer else _callee(use.site).quoted(_LONGEST_QUOTE)
    )
    message = refusal.template.format(*map(speaker.part, refusal.parts), it=it)
    site = speaker.place(blamed)
    notes = [(at, text) for at, text in speaker.notes.items() if at != site]
    if use.layer is None and use.site != site:
        notes.append((use.site, "torch raises here"))
    if heir := speaker.heir():
        notes.append(
            (Site(heir.parent, heir.node), f"this fails in `{heir.name}`, which inherits it")
        )
    hint = refusal.hint or (
        _HINTS.get(refusal.kind if not is_built else kind, "") if is_certain else _UNSURE
    )
    origin = use.layer.site if use.layer else use.site
    code = kind if "-" in kind else f"shape-{kind}"
    return Clash(code, message, hint, site, origin, is_certain, notes)


def _blamed(chain: list[Level], makers: list[Maker]) -> Level:
    """The call, in the innermost function that has both made the size and passed it on.

    Without a maker, the innermost call in the file that the run began in.
    """
    home = chain[-1].site.scope.module
    found = [next((c for c in chain if c.above in maker.level), chain[0]) for maker in makers]
    start = max(map(chain.index, found), default=0)
    for level in chain[start:]:
        module = level.site.scope.module
        if module is home or (makers and not module.project.is_installed(module)):
            return level
    return chain[0]


class _Speaker:
    is_of_weights = False

    def __init__(self, use: Use, blamed: Level, built_at: Mapping[Object, Level]) -> None:
        self.use, self.built_at = use, built_at
        self.notes: dict[Site, str] = {}
        self.scope = blamed.site.scope
        modules = [level.module for level in blamed.above or () if level.module]
        owners = [module for module in modules if not isinstance(module.cls, External)]
        owner = next(iter(owners or modules[-1:]), blamed.module)
        self.paths = paths_in(owner) if owner else {}
        self.classes = owner.cls.mro if owner and isinstance(owner.cls, Class) else []

    def heir(self) -> Class | None:
        """The module's class, if it only inherits the method, which may suit other classes."""
        cls = next(iter(self.classes), None)
        is_inherited = isinstance(self.scope, Function) and self.scope.parent in self.classes[1:]
        return cls if is_inherited and isinstance(cls, Class) else None

    def place(self, level: Level) -> Site:
        """For a member of a `Sequential`, which no line calls, the line that builds it."""
        if type(level.site.node) is not tree.Node or level.module is None:
            return level.site
        holder = level.above.module if level.above else None
        sites = [each.site for each in self.built_at.get(level.module, ())] or [level.module.site]
        scopes = [each.site.scope for each in self.built_at.get(holder, ())] if holder else []
        is_near = [
            site.scope in scopes or site.scope.parent is getattr(holder, "cls", 0) for site in sites
        ]
        return sites[is_near.index(True) if any(is_near) else 0]

    def name(self, layer: Object, is_built: bool = False) -> str:
        name = self.paths.get(layer) if not is_built else None
        kind = layer.cls.name.rpartition(".")[2]
        text = f"the `{kind}` at index {name}" if name and name.isdigit() else f"`{name or kind}`"
        self.notes.setdefault(layer.site, f"{text} is built here")
        return text

    def part(self, part: object) -> str:
        match part:
            case Argument() if self.use.layer:
                return self._chosen(self.use.layer, part.parameter, part.size)
            case Received(tensor=Shape(maker=Maker() as maker)) if resolved(maker.size) == resolved(
                part.size
            ):
                size = self._chosen(maker.layer, maker.parameter, part.size)
                return f"{size} from {self.name(maker.layer)}"
            case Received() if self.is_of_weights and (text := self._multiple(part.size)):
                return text
            case Received() if (
                self.is_of_weights and len(text := sizes_text(part.tensor)) <= _LONGEST_QUOTE
            ):
                is_told = part.tensor.lead is None and len(part.tensor.sizes) > 1
                return self.part(part.size) + f" in a tensor of sizes {text}" * is_told
            case Argument() | Received():
                return self.part(part.size)
            case Shape():
                return sizes_text(part)
            case tuple() | list():
                return _listed([spelled(resolved(size)) for size in part])
            case Expression():
                text = spelled(resolved(part))
                return text if text.lstrip("-").isdigit() or text == "?" else f"`{text}`"
        return str(part)

    def _multiple(self, size: Size) -> str:
        """Of a long expression, such as that of a flattened image, what tells why it cannot fit."""
        step = gcd(*(int(factor) for factor in terms_of(size).values()))
        return f"a multiple of {step}" if step > 1 and len(spelled(size)) > _LONGEST_QUOTE else ""

    def _is_near(self, scope: Scope) -> bool:
        """Whether its names are those of the place that is blamed."""
        return scope is self.scope or scope.parent in self.classes

    def _chosen(self, layer: Object, parameter: str, size: Size) -> str:
        """A number, with the expression that gave it where that says more."""
        (scope, node), size = layer.site, resolved(size)
        known = library.layer(layer.torch_classes[0])
        is_direct = isinstance(layer.cls, External) and self._is_near(scope)
        if isinstance(size, int) and known and is_direct and isinstance(node, tree.Call):
            written = dict(zip(known.parameters, node.args, strict=False))
            written |= {keyword.name or "": keyword.value for keyword in node.keywords}
            given = written.get(parameter)
            is_same = (
                layer.arguments.get([*known.parameters, parameter].index(parameter), parameter)
                == size
            )
            if (
                given
                and is_same
                and not isinstance(given, tree.Constant | tree.Starred | tree.UnaryOp)
            ):
                return f"{Site(scope, given).quoted(_LONGEST_QUOTE)} ({size})"
        return self.part(size)


def sizes_text(tensor: Shape) -> str:
    return _listed(["..."] * (tensor.lead is not None) + [*map(spelled, tensor.sizes)])


def _listed(texts: list[str]) -> str:
    return f"({', '.join(texts)}{',' * (len(texts) == 1 and texts != ['...'])})"


def paths_in(owner: Object) -> dict[Object, str]:
    """The shortest attribute path of each module in another, as `named_modules` writes it."""
    paths, pending = {owner: ""}, [owner]
    for module in pending:
        entries = sorted(module.members.entries.items(), key=lambda pair: type(pair[1]) is Items)
        for name, value in entries:
            listed = enumerate(value.values) if isinstance(value, Items) else ()
            named = [(name, each) for each in options(value)] + [
                (f"{name}.{n}", v) for n, v in listed
            ]
            for key, child in named:
                if isinstance(child, Object) and child not in paths and len(paths) < _MOST_MODULES:
                    paths[child] = f"{paths[module]}.{key}".lstrip(".")
                    pending.append(child)
    return paths


def _callee(site: Site) -> Site:
    """What is called there, or the whole of any other expression."""
    node = site.node
    if isinstance(node, tree.Call) and isinstance(node.func, tree.Attribute):
        node = tree.Node(node.func.end - len(node.func.attr), node.func.end)
    return Site(site.scope, node.func if isinstance(node, tree.Call) else node)
