"""Small modules, built from whichever library is given."""


def scaler(lib):
    class Scale(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = lib.nn.Parameter(lib.rand(2))
            self.shift = lib.nn.Buffer(lib.rand(2))
            self.register_buffer("scratch", lib.zeros(1), persistent=False)
            self.register_parameter("absent", None)

        def forward(self, x, gain=1.0):
            return x * self.weight * gain + self.shift

    return Scale()


def network(lib):
    """Picklable, with a tied parameter, an integer buffer, a repeated child and an absent one."""
    net, leaf = lib.nn.Module(), lib.nn.Linear(2, 2)
    leaf.load_state_dict({"weight": lib.rand(2, 2), "bias": lib.rand(2)})  # equal to the last bit
    net.weight = leaf.weight
    leaf.bias.requires_grad_(False)
    leaf.register_buffer("count", lib.tensor(4))
    leaf.register_buffer("scratch", lib.ones(1), persistent=False)
    net.first, net.rest = leaf, lib.nn.Sequential(lib.nn.MaxPool1d(2), leaf)
    net.add_module("absent", None)
    return net


def summary(net):
    flags = [(name, p.requires_grad, p.grad) for name, p in net.named_parameters()]
    modules = [(name, module.training) for name, module in net.named_modules()]
    return net.state_dict(), flags, list(net.named_buffers()), modules, repr(net)
