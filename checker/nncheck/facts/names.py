"""The dotted names under which torch and nnref define what the mypy plugin has to recognise."""

from typing import NamedTuple


class Framework(NamedTuple):
    """Where one library defines its core classes."""

    package: str
    module: str
    tensor: str
    parameter: str
    identity: str
    sequential: str
    module_list: str
    module_dict: str
    parameter_list: str
    parameter_dict: str


TORCH = Framework(
    package="torch",
    module="torch.nn.modules.module.Module",
    tensor="torch._tensor.Tensor",
    parameter="torch.nn.parameter.Parameter",
    identity="torch.nn.modules.linear.Identity",
    sequential="torch.nn.modules.container.Sequential",
    module_list="torch.nn.modules.container.ModuleList",
    module_dict="torch.nn.modules.container.ModuleDict",
    parameter_list="torch.nn.modules.container.ParameterList",
    parameter_dict="torch.nn.modules.container.ParameterDict",
)
NNREF = Framework(
    package="nnref",
    module="nnref.nn.module.Module",
    tensor="nnref._tensor.Tensor",
    parameter="nnref.nn.parameter.Parameter",
    identity="nnref.nn.layers.Identity",
    sequential="nnref.nn.containers.Sequential",
    module_list="nnref.nn.containers.ModuleList",
    module_dict="nnref.nn.containers.ModuleDict",
    parameter_list="nnref.nn.parameter_containers.ParameterList",
    parameter_dict="nnref.nn.parameter_containers.ParameterDict",
)
FRAMEWORKS = (TORCH, NNREF)

SCRIPT = "torch.jit._script.script"
COMPILE = "torch.compile"


def _classes(module: str, *classes: str) -> frozenset[str]:
    return frozenset(f"{module}.{name}" for name in classes)


def _ranks(*stems: str) -> list[str]:
    return [f"{stem}{rank}d" for stem in stems for rank in (1, 2, 3)]


_POOLS = [*_ranks("MaxPool", "AdaptiveMaxPool"), "FractionalMaxPool2d", "FractionalMaxPool3d"]
_CONVOLUTIONS = _ranks("Conv", "ConvTranspose", "LazyConv", "LazyConvTranspose")

# Layers whose type argument follows `return_indices`.
POOLS_WITH_INDICES = _classes("torch.nn.modules.pooling", *_POOLS) | _classes(
    "nnref.nn.max_pooling", *_POOLS
)
# Layers that have a bias unless `bias=False` is passed.
LAYERS_WITH_BIAS = (
    _classes("torch.nn.modules.linear", "Linear", "Bilinear", "LazyLinear")
    | _classes("torch.nn.modules.conv", *_CONVOLUTIONS)
    | _classes("nnref.nn.layers", "Linear")
    | _classes("nnref.nn.conv", "Conv1d", "Conv2d")
)
# These have no parameters unless `affine=True` is passed.
INSTANCE_NORMS = _classes("torch.nn.modules.instancenorm", *_ranks("InstanceNorm"))
NORMALIZATIONS = (
    _classes("torch.nn.modules.batchnorm", *_ranks("BatchNorm"), "SyncBatchNorm")
    | INSTANCE_NORMS
    | _classes("torch.nn.modules.normalization", "GroupNorm", "LayerNorm", "RMSNorm")
    | _classes("nnref.nn.normalization", "BatchNorm1d", "BatchNorm2d", "GroupNorm", "LayerNorm")
)

# A parameter of those layers, and the constructor flags that leave it None where one is False.
FLAGS_BY_PARAMETER = {
    "weight": ("affine", "elementwise_affine"),
    "bias": ("affine", "elementwise_affine", "bias"),
}

# Methods of Module that return the module itself.
FLUENT_METHODS = frozenset(
    {"apply", "train", "eval", "requires_grad_", "share_memory", "to", "to_empty", "type"}
    | {"cpu", "cuda", "ipu", "mtia", "xpu", "bfloat16", "half", "float", "double"}
)

# What `torch.compile` and `torch.nn.utils.parametrize` add to a module of any class.
ADDED_ATTRIBUTES = frozenset({"_orig_mod", "parametrizations"})
# What `weight_norm`, `spectral_norm` and `prune` append to the name of a parameter.
ADDED_SUFFIXES = frozenset({"g", "v", "u", "orig", "mask"})
