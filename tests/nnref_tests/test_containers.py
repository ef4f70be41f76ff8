"""The five containers, compared with torch."""

from collections import OrderedDict

import pytest

import nnref
from nnref import nn
from tests.nnref_tests.support import agree, cases, outcome

SEQUENCE_EDITS = """
box[1::2]; box[5]; box[-1]; box[-6]; list(box); list(reversed(box)); items[2] in box
box[lib.tensor(1)]; box.__delitem__(slice(1, 3)); box.__delitem__(-1); box.__delitem__(5)
box.__setitem__(-2, new); box.__setitem__(5, new); box.insert(1, new); box.insert(5, new)
box.insert(0, new); box.pop(0); box.pop(slice(2)); box.append(new); box.extend(items[:2]); box + box
box.__iadd__(box[:2])
"""
SEQUENTIAL_EDITS = """
box * 2; 2 * box; box * 0; box.__imul__(2); box.insert(-2, new); box.insert(6, new)
box(lib.rand(1, 99)); type(box)(OrderedDict(b=new, a=items[0]))[1:]
type(box)(OrderedDict(b=new)).append(new); type(box)()(3)
"""
MAPPING_EDITS = """
box["a"]; box["z"]; box.__setitem__("c", new); box.__setitem__("b", new)
box.__setitem__("x.y", new); box.__setitem__("keys", new); box.__delitem__("a")
box.__delitem__("z"); box.pop("b"); box.clear(); "a" in box; list(box.keys()); list(box.values())
list(box.items()); box.update({"z": new, "y": new}); box.update(OrderedDict(z=new, y=new))
box.update([("z", new), ("a", new)]); box.update(type(box)({"q": new}))
"""
PARAMETER_DICT_EDITS = """
box.get("a"); box.get("z"); box.setdefault("a", new); box.setdefault("z", new); box.popitem()
box.copy(); box.fromkeys("yx", new); list(reversed(box)); box | type(box)({"c": new})
box.__ior__(box.copy()); box(1)
"""
PARAMETER_LIST_EDITS = """
box[1::2]; box[5]; box[-1]; list(box); box.__setitem__(-2, new); box.__setitem__(5, new)
box.append(new); box.extend(items[:2]); box.extend(new); box.__iadd__([new]); box()
"""
EDITS = {
    "Sequential": SEQUENCE_EDITS + SEQUENTIAL_EDITS,
    "ModuleList": SEQUENCE_EDITS,
    "ModuleDict": MAPPING_EDITS,
    "ParameterDict": MAPPING_EDITS + PARAMETER_DICT_EDITS,
    "ParameterList": PARAMETER_LIST_EDITS,
}


def described(value):
    if isinstance(value, list | tuple):
        return list(map(described, value))
    if type(value).__name__.startswith("Parameter") and hasattr(value, "state_dict"):
        return len(value), list(value), value.state_dict()  # its repr names the library
    return repr(value) if hasattr(value, "state_dict") else value


@pytest.mark.parametrize("kind", EDITS)
def test_edits(kind):
    for edit in filter(None, cases(EDITS[kind])):

        def probe(lib, edit=edit):
            make = lib.rand if kind.startswith("Parameter") else lib.nn.AvgPool1d
            items = [make(size) for size in (1, 2, 2, 2, 3)]
            arguments = [{"b": items[0], "a": items[1]}] if kind.endswith("Dict") else [items]
            box = getattr(lib.nn, kind)(*(items if kind == "Sequential" else arguments))
            names = {
                "lib": lib,
                "box": box,
                "items": items,
                "new": make(4),
                "OrderedDict": OrderedDict,
            }
            return outcome(lambda: described(eval(edit, names))), described(box), len(box)

        agree(probe, label=edit)


def test_appending_to_a_slice_loses_no_child():
    """torch names the new child "2" here, which replaces the one of that name."""
    tail = nn.Sequential(nn.Identity(), nn.ReLU(), nn.Sigmoid())[1:].append(nn.Flatten())
    assert list(map(type, tail)) == [nn.ReLU, nn.Sigmoid, nn.Flatten]


def test_parameter_container_repr():
    assert repr(nn.ParameterDict({"a": nnref.ones(2, 3)})).endswith(
        "(a): Parameter containing: [nnref.float32 of size 2x3])"
    )


def test_a_class_in_place_of_a_layer_is_named():
    with pytest.raises(TypeError, match="not the class ReLU itself"):
        nn.Sequential(nn.ReLU)
