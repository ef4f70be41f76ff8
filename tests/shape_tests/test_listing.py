"""`nncheck shapes`, against a real run of each model."""

import json
from pathlib import Path

import pytest
import torch

import nncheck

MODELS = """
    import copy
    import torch
    from torch import nn
    from elsewhere import mystery

    class Block(nn.Module):
        def __init__(self, inner, outer, stride=1):
            super().__init__()
            self.conv = nn.Conv2d(inner, outer, 3, stride, 1, bias=False)
            self.norm = nn.BatchNorm2d(outer)
            self.act = nn.ReLU()
        def forward(self, x):
            return self.act(self.norm(self.conv(x)))

    class Net(nn.Module):
        def __init__(self, widths=(8, 16), classes=10):
            super().__init__()
            pairs = zip((3, *widths), widths)
            self.stages = nn.Sequential(*[Block(a, b, 2) for a, b in pairs])
            self.twins = nn.ModuleList(copy.deepcopy(Block(widths[-1], widths[-1])) for _ in "ab")
            self.lstm = nn.LSTM(widths[-1], 4, batch_first=True)
            self.head = nn.Linear(4, classes)
            self.tied = nn.Linear(4, classes)
            self.tied.weight = self.head.weight
        def forward(self, x):
            x = self.stages(x)
            for twin in self.twins:
                x = twin(twin(x))
            return self.head(self.lstm(x.flatten(2).mT)[0][:, -1])

    def wide(**options):
        return Net((4, 12, 20), **options)

    def partly_known():
        return nn.Sequential(nn.Conv2d(3, 5, 1), mystery(), nn.Conv2d(5, 7, 1))
"""


@pytest.fixture
def path(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return project.write("net.py", MODELS)


def tensors(value):
    return (
        [tuple(value.shape)] if torch.is_tensor(value) else [s for v in value for s in tensors(v)]
    )


@pytest.mark.parametrize("name", ["Net", "wide", "Net((4, 6), classes=3)"])
def test_each_row_is_that_of_a_real_run(path, name):
    names = {}
    exec(path.read_text().replace("from elsewhere import mystery", ""), names)
    model, real = eval(name if "(" in name else f"{name}()", names).eval(), []
    for key, module in model.named_modules():
        count = sum(each.numel() for each in module.parameters())
        module.register_forward_hook(
            lambda _, given, made, row=(key, count): real.append(
                (*row, tensors(given), tensors(made))
            )
        )
    model(torch.ones(2, 3, 21, 17))
    rows = [
        (row.name, row.parameters, [t.sizes for t in row.inputs], [t.sizes for t in row.outputs])
        for row in nncheck.shapes(path, name, [(2, 3, 21, 17)]).layers
    ]
    assert sorted(rows) == sorted(real)
    assert [row[0] for row in rows[:4]] == ["", "stages", "stages.0", "stages.0.conv"]


def test_names_stand_for_sizes_that_are_not_given(path):
    whole = nncheck.shapes(path, "Block", ["n,c,h,32"]).layers[0]
    assert whole.outputs[0].sizes == ("n", "outer", "h", 32)
    assert whole.parameters == "2 * outer + 9 * inner * outer"


def test_the_table_has_short_names_for_the_axes_of_an_input(path):
    assert "(x₀, inner, x₂, x₃)" in nncheck.shapes(path, "Block").as_text()


def test_layers_behind_an_unknown_decorator_are_listed_as_unsure(project):
    source = MODELS.replace("def forward", "@mystery\n        def forward", 1)
    whole, *inner = nncheck.shapes(project.write("net.py", source), "Block(3, 5)").layers
    assert whole.outputs[0].sizes is None
    assert [(row.parameters, row.is_sure) for row in inner] == [
        (135, False),
        (10, False),
        (0, False),
    ]


def test_the_table_marks_what_is_not_known(project, path):
    done = project.nncheck("shapes", "net.py", "--model", "partly_known", "--input", "2,3,4,4")
    assert [line.split() for line in done.stdout.splitlines()] == [
        ["Layer", "Class", "Input", "Output", "Parameters"],
        ["partly_known", "Sequential", "(2,", "3,", "4,", "4)", "(?,", "7,", "?,", "?)", "?"],
        ["0", "Conv2d", "(2,", "3,", "4,", "4)", "(2,", "5,", "4,", "4)", "20"],
        ["2", "Conv2d", "(?,", "?,", "?,", "?)", "(?,", "7,", "?,", "?)", "42"],
    ]
    assert done.returncode == 0


def test_an_input_that_does_not_fit_is_a_problem(project, path):
    done = project.nncheck("shapes", "net.py", "--input", "2,1,8,8", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["model"]) == (1, "Net")
    assert "`conv` takes `inner` (3) channels, but gets 1" in report["problems"][0]["message"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["missing.py"], "no such file"),
        (["."], "it is a folder"),
        (["net.py", "Other"], "no module class, function or variable `Other`.*Block, Net"),
        (["net.py", "Net(clases=3)"], "`Net` has no parameter `clases`"),
        (["net.py", "Net(); Net()"], "a name, or a call"),
        (["net.py", "Net", ["2,-3"]], "sizes with commas"),
        (["net.py", "Net", ["2,3:real"]], "no dtype 'real'"),
    ],
)
def test_bad_arguments_are_named(path, arguments, reason):
    with pytest.raises(ValueError, match=reason):
        nncheck.shapes(*arguments)


def test_the_table_in_the_manual_is_what_is_printed(project):
    root = Path(__file__).parents[2]
    done = project.nncheck("shapes", str(root / "examples/sizes.py"), "--input", "2,3,32,32")
    assert f"--input 2,3,32,32\n{done.stdout}```" in (root / "docs/shapes.md").read_text()


CONFIGURED = """
    from dataclasses import dataclass
    from torch import nn

    @dataclass
    class Config:
        width: int = 8
        depth: int = 2

    class Deep(nn.Sequential):
        def __init__(self, config):
            super().__init__(*[nn.Linear(config.width, config.width) for _ in range(config.depth)])
"""


def test_says_which_arguments_would_show_the_layers_that_are_left_out(project, path):
    deep = project.write("deep.py", CONFIGURED)
    assert "--model 'Deep(config=...)'" in nncheck.shapes(deep).as_text()
    given = nncheck.shapes(deep, "Deep(config=Config())")
    assert (len(given.layers), given.missing) == (3, [])
    assert nncheck.shapes(path, "Block").missing == []
