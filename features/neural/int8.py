"""Dynamic int8 quantization of linear layers, per token as in ZeroQuant (Yao et al., 2022)."""

import torch
from torch import Tensor, nn

# Without VNNI, AVX2 adds pairs of products in 16 bits; 7-bit weights can never overflow that.
_WEIGHT_RANGE = 63


def is_supported() -> bool:
    """Only on x86 processors, and only if torch's private operators still do what they did."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    layer, tokens = nn.Linear(16, 16), torch.linspace(-1, 1, 64).reshape(1, 4, 16)
    try:
        with torch.inference_mode():
            return torch.allclose(_Linear(layer)(tokens), layer(tokens), atol=0.05)
    except (AttributeError, RuntimeError, TypeError):
        return False


def quantize(network: nn.Module) -> None:
    """Replace every linear layer, in place."""
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear):
            network.set_submodule(name, _Linear(layer))


class _Linear(nn.Module):
    """Each token gets its own scale, as a vision transformer has a few huge ones among the rest."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self.scales = weight.abs().amax(1).clamp_min(1e-12) / _WEIGHT_RANGE
        rounded = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, None)
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach().clone()

    def forward(self, tokens: Tensor) -> Tensor:
        step = tokens.abs().amax(-1, keepdim=True).clamp_min_(1e-12).div_(127)
        rounded = (tokens / step).add_(128.5).to(torch.uint8)  # the half makes truncation round
        # Input, weights and output each come with a scale and a zero point.
        product = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 128, self.packed, self.scales, self.zeros, None,
            1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return torch.addcmul(self.bias, product, step, out=product)
