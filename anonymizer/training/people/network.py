"""The person network: MobileNetV4-Conv-S (Qin et al., 2024) under a small feature pyramid."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from veilwing.anonymizer.body import maps
from veilwing.anonymizer.models.hub import HubFile

MOBILENET = HubFile(
    "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "model.safetensors",
    "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    "mobilenetv4_conv_small.safetensors",
)
_WIDTH = 80
_BLOCKS_PER_STAGE = 6
_PRIOR_LOGIT = -3.5


class _Pretrained(nn.Module):
    """A convolution with its batch normalisation frozen. Folding that in at each step is faster than applying it."""

    def __init__(self, stored: Mapping[str, Tensor], conv: str, norm: str, stride: int, has_relu: bool) -> None:
        super().__init__()
        gain = stored[f"{norm}.weight"] / (stored[f"{norm}.running_var"] + 1e-5).sqrt()
        self.weight, self.gain = nn.Parameter(stored[f"{conv}.weight"]), nn.Buffer(gain[:, None, None, None])
        self.bias = nn.Parameter(stored[f"{norm}.bias"] - gain * stored[f"{norm}.running_mean"])
        self._stride, self._has_relu = stride, has_relu
        self._groups = len(self.weight) if self.weight.shape[1] == 1 else 1
        self._padding = self.weight.shape[-1] // 2
        # On a CPU the gradient of the 5 x 5 depthwise filters would take a quarter of each step.
        self.requires_grad_(self._padding < 2)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.conv2d(x, self.weight * self.gain, self.bias, self._stride, self._padding, groups=self._groups)
        return x.relu_() if self._has_relu else x


class _InvertedBottleneck(nn.Module):
    def __init__(self, stored: Mapping[str, Tensor], name: str, stride: int) -> None:
        super().__init__()
        layers = (("dw_start", 1, False), ("pw_exp", 1, True), ("dw_mid", stride, True), ("pw_proj", 1, False))
        self.layers = nn.Sequential(
            *(
                _Pretrained(stored, f"{name}.{layer}.conv", f"{name}.{layer}.bn", step, has_relu)
                for layer, step, has_relu in layers
                if f"{name}.{layer}.conv.weight" in stored
            )
        )
        self._is_residual = stride == 1

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self._is_residual else self.layers(x)


def _separable(size: int) -> nn.Module:
    depthwise = nn.Conv2d(_WIDTH, _WIDTH, size, padding=size // 2, groups=_WIDTH, bias=False)
    return nn.Sequential(depthwise, nn.Conv2d(_WIDTH, _WIDTH, 1, bias=False), nn.BatchNorm2d(_WIDTH), nn.ReLU(True))


class PersonNet(nn.Module):
    """Maps BGR images from 0 to 255 to the channels of `body.maps`."""

    def __init__(self, backbone: Path) -> None:
        super().__init__()
        stored = load_file(backbone)
        # ImageNet's normalisation and the order of the colours go into the first layer, but for the mean.
        stored["conv_stem.weight"] = (
            stored["conv_stem.weight"] / torch.tensor([58.4, 57.1, 57.4])[:, None, None]
        ).flip(1)
        self.mean = nn.Buffer(torch.tensor([103.5, 116.3, 123.7])[:, None, None])

        def plain(block: str, stride: int) -> nn.Module:
            return _Pretrained(stored, f"blocks.{block}.conv", f"blocks.{block}.bn1", stride, True)

        # The first layers are general enough, and their large maps would take much of a step's time.
        self.stem = nn.Sequential(_Pretrained(stored, "conv_stem", "bn1", 2, True), plain("0.0", 2), plain("0.1", 1))
        self.stem.append(plain("1.0", 2)).requires_grad_(False)
        self.stages = nn.ModuleList([plain("1.1", 1)])
        for stage in (2, 3):
            blocks = (
                _InvertedBottleneck(stored, f"blocks.{stage}.{n}", 1 if n else 2) for n in range(_BLOCKS_PER_STAGE)
            )
            self.stages.append(nn.Sequential(*blocks))
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, _WIDTH, 1, bias=False), nn.BatchNorm2d(_WIDTH))
            for channels in (64, 96, 128)
        )
        self.merges = nn.ModuleList(
            [nn.Sequential(_separable(3), _separable(3)), nn.Sequential(_separable(3), _separable(3)), _separable(3)]
        )
        self.output = nn.Conv2d(_WIDTH, maps.CHANNELS, 1)
        with torch.no_grad():
            self.output.weight *= 0.1
            assert self.output.bias is not None
            self.output.bias[[maps.PERSON_SCORE, maps.HEAD_SCORE]] = _PRIOR_LOGIT

    def forward(self, image: Tensor) -> Tensor:
        """Returns (N, CHANNELS, H / 8, W / 8) for (N, 3, H, W)."""
        x, levels = self.stem(image - self.mean), []
        for stage, lateral in zip(self.stages, self.laterals):
            x = stage(x)
            levels.append(lateral(x))
        x = self.merges[2](levels[2])
        for level in (1, 0):
            x = self.merges[level](levels[level] + functional.interpolate(x, scale_factor=2.0))
        return self.output(x)
