"""What a base class keeps from the compiler, and what `check` cannot see."""

from tests.lint_tests.conftest import HEAD

LIBRARY = """
NAMES = ("device",)
class Placed(nn.Module):
    __jit_unused_properties__ = list(NAMES)
    @property
    def device(self): return torch.device("cpu", **{})
class Logged:
    __jit_unused_properties__ = ["settings"]
    @property
    def settings(self): return {n for n in "ab"}
class Base(Placed, Logged):
    __jit_unused_properties__: list[str] = (
        ["epoch"] + Placed.__jit_unused_properties__ + Logged.__jit_unused_properties__
    )
    @property
    def epoch(self) -> int: return 0
def more(): return [*Base.__jit_unused_properties__, "steps"]
"""
STEPS = "@property\n    def steps(self): return {1}"
UNUSED = "__jit_unused_properties__"
FORWARD = "def forward(self, x): return"
BODIES = {
    f"{FORWARD} x": True,
    f"{UNUSED} = [*Base.{UNUSED}, 'steps']\n    {STEPS}": True,
    f"{UNUSED} = [name for name in Base.{UNUSED}]\n    {UNUSED} += ['steps']\n    {STEPS}": True,
    f"{UNUSED} = Base.{UNUSED}[:]\n    {UNUSED}.append('steps')\n    {STEPS}": True,
    f"{STEPS}\nM.{UNUSED} = Base.{UNUSED} + ['steps']": True,
    f"{UNUSED} = more()\n    {STEPS}": True,
    f"{UNUSED} = Base.{UNUSED}.copy() + ['steps']\n    {STEPS}": True,
    "size: Sequence[int]\n    def __init__(self):\n        super().__init__()\n"
    "        self.size = [1]\n        self.__jit_ignored_attributes__ = ['size']": True,
    STEPS: False,
    f"{UNUSED} = ['steps']": False,
    f"{FORWARD} x * self.epoch": False,
    f"{FORWARD} x.to(self.device)": False,
    f"{FORWARD} x * self.absent": False,
}


def test_lists_of_names_are_followed_to_their_parts(lint, torch_verdicts, monkeypatch):
    packages = ".venv/lib/python3.11/site-packages"
    lint.module(LIBRARY, f"{packages}/frame.py")
    monkeypatch.setenv("PYTHONPATH", str(lint.project.root / packages))
    for number, body in enumerate(BODIES):
        source = f"from frame import Base, more\nclass M(Base):\n    {body}\ntorch.jit.script(M())"
        lint.project.write(f"p{number}.py", HEAD + source)
    expected = {f"p{number}.py" for number, scripts in enumerate(BODIES.values()) if not scripts}
    assert {name for name, fault in torch_verdicts(lint.project.root).items() if fault} == expected
    assert {path for path, *_ in lint.found("--script", "--select", "script")} == expected


def test_signatures_are_held_under_a_base_that_is_not_installed(lint):
    lint.module("""
        import absent
        class Model(absent.Model):
            def __init__(self, size: int = None): pass  # error: annotation-argument
            def forward(self, x: Tensor) -> Tensor:  # error: annotation-return
                return x, self.inherited(x)
            def step(self, x: Tensor) -> Tensor: return self.inherited(x)
        class Settings(absent.Config):
            def get(self, size: int = None): pass
    """)
    lint.assert_marks()


def test_what_cannot_be_seen_is_named(lint):
    lint.module("""
        import absent
        class Unknown(absent.Model):
            def forward(self, x): return x
        class Settings(absent.Config): pass
        class Swapped(nn.Module):
            def __prepare_scriptable__(self): return nn.ReLU()
        class Wrapped(nn.Module):
            @absent.timed
            def forward(self, x): return x
            @absent.timed
            def other(self, x): return x
    """)

    def subjects(*flags):
        return [item["subject"] for item in lint.report(*flags)["unchecked"]]

    assert subjects() == ["`Unknown`"]
    assert subjects("--script")[1:] == ["scripting `Swapped`", "scripting `Wrapped.forward`"]
