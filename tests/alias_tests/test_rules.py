"""The `alias-*` rules, on programs whose harm, or lack of it, torch confirms."""

import re
from pathlib import Path

import pytest
import torch
from torch import nn

import nncheck
from nncheck.findings import known_codes, page

PROGRAMS = Path(__file__).with_name("programs")
HARMFUL, HARMLESS = ((PROGRAMS / f"{name}.py").read_text() for name in ("harmful", "harmless"))
MARK = re.compile(r"^( *)\S.*  # ([a-z]+-[a-z]+): (.*)$", re.MULTILINE)
CODES = [code for code in known_codes() if code.startswith("alias-")]

DECLARED = """
    from torch import Tensor, nn

    class ByAttribute(nn.Module):
        def __init__(self, inplace: bool = True) -> None:
            super().__init__()
            self.inplace = inplace

        def forward(self, x: Tensor) -> Tensor:
            if not self.inplace:
                x = x.clone()
            return x.mul_(2)

    class ByLayer(nn.Module):
        def __init__(self, inplace: bool = False) -> None:
            super().__init__()
            self.act = nn.ReLU(inplace=inplace)

        def forward(self, x: Tensor) -> Tensor:
            return self.act(x)

    class ByArgument(nn.Module):
        def forward(self, x: Tensor, in_place: bool = False) -> Tensor:
            return x.abs_() if in_place else x.abs()

    class ByName_(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return x.abs_()

    class ByParameter(nn.Module):
        def forward(self, x: Tensor, total_: Tensor) -> None:
            total_ += x

    class WritesAList(nn.Module):
        def forward(self, xs, batch):
            xs[0] = xs[0] * 2
            batch["seen"] = 1
            return xs
"""


def mended(source):
    return MARK.sub(r"\1\3", source)


def examples(code):
    return dict(re.findall(r"## (Bad|Good)\n\n```python\n(.*?)```", page(code), re.S))


def modules(source):
    namespace = {"__name__": "program"}
    exec(source, namespace)
    own = (value for value in namespace.values() if getattr(value, "__module__", "") == "program")
    classes = (value for value in own if isinstance(value, type) and issubclass(value, nn.Module))
    public = (cls for cls in classes if not cls.__name__.startswith("_"))
    return {cls.__name__: cls for cls in public if cls.forward is not nn.Module.forward}


def leaves(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [
        leaf
        for item in (value.values() if isinstance(value, dict) else value)
        for leaf in leaves(item)
    ]


def observe(cls):
    """What two calls give, and do to their inputs and gradients; or the error that they raise."""
    torch.manual_seed(0)
    results, is_input_kept = [], True
    try:
        module = cls()
        sources = [torch.randn(4, 4, requires_grad=True) for _ in range(2)]
        for source in sources:
            x = source * 1
            results += (outputs := leaves(module(x)))
            is_input_kept &= torch.equal(x, source)
            if not results[len(outputs) :] and (
                losses := [y.sum() for y in outputs if y.requires_grad]
            ):
                sum(losses).backward(retain_graph=True)
    except RuntimeError as error:
        return {"error": str(error)}
    gradient = sources[0].grad
    numbers = [
        y.detach().round(decimals=4).tolist()
        for y in (*results, *[gradient] * (gradient is not None))
    ]
    return {"numbers": numbers, "is_input_kept": is_input_kept}


@pytest.fixture(scope="module")
def findings(shared_project):
    files = {
        "harmful": HARMFUL,
        "mended": mended(HARMFUL),
        "harmless": HARMLESS,
        "declared": DECLARED,
    }
    files |= {f"{kind}-{code}": text for code in CODES for kind, text in examples(code).items()}
    for name, source in files.items():
        shared_project.write(f"{name}.py", source)
    report = shared_project.report("check", "--select", "alias")
    assert not report["errors"]
    return {name: [f for f in report["findings"] if f["path"] == f"{name}.py"] for name in files}


def test_each_harmful_write_is_found_once(findings):
    marks = [
        (HARMFUL.count("\n", 0, m.start()) + 1, f"alias-{m[2]}") for m in MARK.finditer(HARMFUL)
    ]
    assert [(finding["line"], finding["code"]) for finding in findings["harmful"]] == marks
    assert {code for _, code in marks} == set(CODES)


@pytest.mark.parametrize("name", ["mended", "harmless", "declared"])
def test_silent(findings, name):
    assert [(finding["line"], finding["message"]) for finding in findings[name]] == []


def test_torch_confirms_the_harm():
    before, after = modules(HARMFUL), modules(mended(HARMFUL))
    helpers = {"Scale", "Squash", "Hooked", "Tracker"}
    assert {name for name in before if observe(before[name]) == observe(after[name])} == helpers


@pytest.mark.parametrize("source", [HARMLESS, mended(HARMFUL)], ids=["harmless", "mended"])
def test_torch_accepts_the_rest(source):
    outcomes = {name: observe(cls) for name, cls in modules(source).items()}
    assert {name: seen for name, seen in outcomes.items() if not seen.get("is_input_kept")} == {}


@pytest.mark.parametrize("code", CODES)
def test_page(findings, code):
    assert [finding["code"] for finding in findings[f"Bad-{code}"]] == [code]
    assert findings[f"Good-{code}"] == []
    good, bad = {}, {}
    exec(examples(code)["Good"], good)
    if code == "alias-input-write":
        exec(examples(code)["Bad"], bad)
        assert good["batch"].all() and not bad["batch"].any()
    else:
        with pytest.raises((AssertionError, RuntimeError)):
            exec(examples(code)["Bad"], bad)


def test_what_depends_on_the_build_or_the_call_is_a_warning(findings):
    severities = {f["symbol"].partition(".")[0]: f["severity"] for f in findings["harmful"]}
    for name in ("SkipUnderAnotherName", "AugmentedInput", "AfterSoftmax", "GatesOfACell"):
        assert severities[name] == "error", name
    for name in ("InputThroughViews", "InputThroughAnOptionalLayer", "DropoutInPlaceAfterRelu"):
        assert severities[name] == "warning", name


def test_a_finding_tells_its_story_across_files(project):
    project.write(
        "tools.py",
        "def centre(t):\n    flat = t.view(-1)\n    flat -= flat.mean()\n    return flat\n",
    )
    project.write(
        "model.py",
        """
        from torch import Tensor, nn
        import tools

        class Net(nn.Module):
            def forward(self, x: Tensor) -> Tensor:
                h = x * 2
                skip = h
                return tools.centre(h).sum() + skip
        """,
    )
    [finding] = project.report("check")["findings"]
    assert (finding["path"], finding["line"], finding["symbol"]) == ("tools.py", 3, "centre")
    assert finding["message"] == "this in-place write also changes `skip`, which is used afterwards"
    assert [(note["path"], note["line"], note["message"]) for note in finding["notes"]] == [
        ("model.py", 7, "`skip = h` makes no copy"),
        ("model.py", 8, "`tools.centre(h)` passes it on as `t`"),
        ("tools.py", 2, "`t.view(-1)` shares memory with its source"),
        ("model.py", 8, "`skip` is used here, with the new values"),
    ]
    assert project.report("check", "tools.py")["findings"] == [finding]


def test_a_function_past_the_limit_costs_only_itself(project):
    """Each of 260 calls has 200 writes to translate."""
    project.write(
        "model.py",
        f"""
        from torch import Tensor, nn

        def endless(x: Tensor) -> None:
            {"helper(x * 2); " * 260}
            x += 1

        def helper(t):
            {"t.data = t[0] = 1; " * 100}

        class Net(nn.Module):
            def forward(self, x: Tensor) -> Tensor:
                return x.abs_()
        """,
    )
    for _ in ("cold", "from the cache"):
        report = project.report("check")
        assert [finding["code"] for finding in report["findings"]] == ["alias-input-write"]
        assert not report["errors"]
        [item] = report["unchecked"]
        assert (item["path"], item["line"]) == ("model.py", 3)
        assert "`endless`" in item["subject"] and "50,000 steps" in item["reason"]
    assert "endless\n  may write: *, x\n" in project.nncheck("effects", "model.py").stdout


def test_a_recursion_with_many_kinds_of_calls_is_followed(project):
    calls = "".join(f"    if kind: walk(x, '{n}', {n % 2 == 0}, ({n},) * {n})\n" for n in range(30))
    source = f"def walk(x: torch.Tensor, kind, flag, rest):\n{calls}    x.add_(1)\n"
    path = project.write("walk.py", f"import torch\n{source}")
    assert project.report("check")["unchecked"] == []
    assert nncheck.aliases(path, "walk").effects.writes == ("x",)
