"""How much of each model `nncheck shapes` knows, against a real run on the meta device.

python benchmarks/shapes.py FOLDER_WITH_TIMM_AND_TORCHVISION
"""

import importlib
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import torch

import nncheck

INPUT = (2, 3, 224, 224)
MODELS = {
    "torchvision.models": """alexnet convnext_tiny densenet121 efficientnet_b0 googlenet maxvit_t
        mnasnet1_0 mobilenet_v2 mobilenet_v3_small regnet_y_400mf resnet50 shufflenet_v2_x1_0
        squeezenet1_1 swin_t vgg16_bn vit_b_16""",
    "timm.models": """cait_xxs24_224 convnext_nano densenet121 dla34 edgenext_small efficientnet_b0
        mixer_b16_224 mobilenetv3_small_100 pit_ti_224 poolformer_s12 regnetx_002 repvgg_a0 resnet34
        swin_tiny_patch4_window7_224 vit_small_patch16_224 xception41""",
}
Sizes = tuple[int, ...]


def sizes_in(value: object) -> Iterator[Sizes]:
    if isinstance(value, torch.Tensor):
        yield tuple(value.shape)
    for item in value if isinstance(value, tuple | list) else ():
        yield from sizes_in(item)


def real_rows(factory: Callable[[], torch.nn.Module]) -> list[tuple[str, list[Sizes], int]]:
    model, rows = factory().eval().to("meta"), []
    names = {module: name for name, module in model.named_modules()}

    def note(module: torch.nn.Module, _: object, result: object) -> None:
        count = sum(each.numel() for each in module.parameters())
        rows.append((names[module], [*sizes_in(result)], count))

    for module in names:
        module.register_forward_hook(note)
    with torch.no_grad():
        model(torch.zeros(INPUT, device="meta"))
    return rows


def score(package: str, name: str) -> Counter[str]:
    models = importlib.import_module(package)
    factory = getattr(models, name, None) or models.model_entrypoint(name)
    start = time.perf_counter()
    real = real_rows(factory)
    middle, told = time.perf_counter(), defaultdict(list)
    try:
        layers = nncheck.shapes(str(sys.modules[factory.__module__].__file__), name, [INPUT]).layers
    except ValueError:
        layers = []
    found = Counter(layers=len(real), ours_ms=round(1000 * (time.perf_counter() - middle)))
    found["torch_ms"] = round(1000 * (middle - start))
    for layer in layers:
        told[layer.name].append(layer)
    for path, outputs, count in real:
        if layer_ := told[path] and told[path].pop(0):
            ours = [each.sizes for each in layer_.outputs]
            pairs = [(a, b) for a, b in zip(ours, outputs, strict=False) if a is not None]
            axes = (pair for a, b in pairs for pair in zip(a, b, strict=False))
            is_wrong = any(len(a) != len(b) for a, b in pairs) or any(
                a not in (None, b) for a, b in axes
            )
            found["known"] += ours == outputs
            found["wrong"] += is_wrong or layer_.parameters not in (None, count)
    return found


def main() -> int:
    sys.path.append(sys.argv[1])
    for operator in ("nms", "qnms"):  # which torchvision lacks beside the CPU build of torch
        torch.library.define(f"torchvision::{operator}", "(Tensor a, Tensor b, float c) -> Tensor")
    total = Counter[str]()
    for package, names in MODELS.items():
        for name in names.split():
            total.update(found := score(package, name))
            print(
                f"{package}.{name}: {found['known']} of {found['layers']}, {found['wrong']} wrong"
            )
    print(f"{total['known']} of {total['layers']} layers known, {total['wrong']} wrong")
    print(f"time, to building and running the models: {total['ours_ms'] / total['torch_ms']:.2f}")
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
