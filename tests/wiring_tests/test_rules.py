"""The `module-*` rules, on programs whose harm, or lack of it, torch confirms."""

import re
from textwrap import dedent

import pytest

from nncheck.findings import known_codes, page
from tests.wiring_tests.cases import CASES, HEAD, MARK
from tests.wiring_tests.harms import harms

CODES = [code for code in known_codes() if code.startswith("module-")]
EXAMPLES = {
    f"{kind}_{code.replace('-', '_')}": text
    for code in CODES
    for kind, text in re.findall(r"## (Bad|Good)\n\n```python\n(.*?)```", page(code), re.DOTALL)
}
HARMS = {
    "unregistered": {"untrained"},
    "parameter-copy": {"untrained"},
    "untrained": {"untrained"},
    "plain-tensor": {"two devices", "RuntimeError"},
    "super-init": {"AttributeError"},
    "layer-in-forward": {"untrained"},
    "dropout": {"random in eval"},
    "double-softmax": {"probabilities"},
    "device": {"two devices"},
}
WITHOUT_FIX = {"layer-in-forward", "double-softmax", "device"}


def _marks(text):
    return [
        (number, mark[1], f"module-{mark[2]}")
        for number, line in enumerate(text.splitlines(), 1)
        if (mark := MARK.search(line))
    ]


def _places(findings):
    return [(each["line"], each["severity"], each["code"]) for each in findings]


@pytest.fixture(scope="module")
def found(shared_project):
    for name, text in (CASES | EXAMPLES).items():
        shared_project.write(f"{name}.py", text)
    report = shared_project.report("check", "--no-cache", "--select", "module")
    assert report["errors"] == []
    by_name = {name: [] for name in CASES | EXAMPLES}
    for finding in report["findings"]:
        by_name[finding["path"].removesuffix(".py")].append(finding)
    return by_name


@pytest.mark.parametrize("name", CASES)
def test_findings_are_the_marks(found, name):
    assert _places(found[name]) == _marks(CASES[name])


@pytest.mark.parametrize("code", CODES)
def test_examples_of_the_pages(found, code):
    bad, good = (f"{kind}_{code.replace('-', '_')}" for kind in ("Bad", "Good"))
    assert [each["code"] for each in found[bad]] == [code]
    assert found[good] == []
    exec(EXAMPLES[good], {})
    if code == "module-super-init":
        with pytest.raises(AttributeError):
            exec(EXAMPLES[bad], {})
    else:
        exec(EXAMPLES[bad], {})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", CASES)
def test_torch_agrees_with_the_marks(name):
    seen, mark = harms(CASES[name]), MARK.search(CASES[name])
    assert seen & HARMS[mark[2]] if mark else not seen


def test_fixes_are_unsafe_and_remove_the_harm(project):
    faulty = {name: text for name, text in CASES.items() if MARK.search(text)}
    paths = {name: project.write(f"{name}.py", text) for name, text in faulty.items()}
    project.nncheck("check", "--select", "module", "--fix")
    assert {name: path.read_text() for name, path in paths.items()} == faulty
    report = project.report("check", "--select", "module", "--fix", "--unsafe-fixes")
    left = {finding["path"] for finding in report["findings"]}
    fixed = {name: path.read_text() for name, path in paths.items()}
    fixed = {name: text for name, text in fixed.items() if text != faulty[name]}
    assert {MARK.search(text)[2] for text in fixed.values()} == set(HARMS) - WITHOUT_FIX
    assert [name for name, text in fixed.items() if f"{name}.py" in left or harms(text)] == []


def test_faults_that_only_other_code_shows(project):
    source = """
        from einops import repeat
        class Net(nn.Module):
            def __init__(self):
                nn.Module.__init__()  # error: super-init
                self.score = nn.Linear(4, 4)
            def training_step(self, batch):
                noise = torch.randn(4)  # warning: device
                return self.score(repeat(noise, "n -> 2 n"))
        model = nn.DataParallel(nn.Softmax(1))  # error: double-softmax
        F.cross_entropy(model(torch.ones(2, 4)), torch.ones(2, 4))
    """
    project.write("net.py", text := HEAD + dedent(source))
    assert _places(project.report("check", "--select", "module")["findings"]) == _marks(text)


def test_what_other_code_takes_care_of(project):
    """These are right only as their files use them, which `harms` does not."""
    sources = {
        "optimised.py": """
            class Net(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.scale = torch.ones(4, requires_grad=True)
                    self.optimizer = torch.optim.Adam([self.scale])
        """,
        "placed.py": """
            class Wrapper(nn.Module):
                def __init__(self, model):
                    super().__init__()
                    self.scale = torch.ones(4, device=next(model.parameters()).device)
                def forward(self, x):
                    return x * self.scale
        """,
        "default_device.py": """
            torch.set_default_device("cuda")
            class Net(nn.Module):
                def forward(self, x):
                    return x + torch.ones(4)
        """,
        "one_device.py": """
            device = torch.device("cuda")
            class Net(nn.Module):
                def __init__(self, gpu):
                    super().__init__()
                    self.gpu, self.scale = gpu, torch.ones(4).to(device)
                def start(self):
                    return torch.zeros(4).cuda() if self.gpu else torch.zeros(4)
                def forward(self, x):
                    return x * self.scale + self.start()
        """,
        "own_optimizers.py": """
            class Net(nn.Module):
                def __init__(self):
                    super().__init__()
                    self.experts = [nn.Linear(4, 4), nn.Linear(4, 4)]
                    self.optimizers = [torch.optim.Adam(e.parameters()) for e in self.experts]
                    self.choices = torch.ones(4, requires_grad=True)
                def searched(self):
                    return [self.choices]
        """,
        "monte_carlo.py": """
            class Net(nn.Module):
                def forward(self, x):
                    return F.dropout(x, 0.5, training=True)
        """,
    }
    for name, source in sources.items():
        project.write(name, HEAD + dedent(source))
    report = project.report("check", "--select", "module")
    assert (report["findings"], report["errors"]) == ([], [])
