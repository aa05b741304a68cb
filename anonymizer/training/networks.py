"""The PyTorch definitions of the shipped networks."""

from __future__ import annotations

from itertools import accumulate

import torch
from torch import nn
from torch.nn import functional

from veilwing.anonymizer.face import emotion, landmark_parser
from veilwing.anonymizer.face.landmarks import COUNT

_WIDTHS = (32, 48, 80, 128)  # a CPU works on 16 channels at a time


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = _conv(channels, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.body(x)


class ParserNet(nn.Module):
    """Returns landmarks as shares of the crop's side, and the log of their expected error.

    `mean` and `modes` are the principal components of landmarks in training crops; starting from them
    spares the network from learning what a face's shape is.
    """

    def __init__(self, mean: torch.Tensor, modes: torch.Tensor) -> None:
        super().__init__()
        self.features = nn.Sequential(
            _conv(3, 16, 2),
            *(layer for a, b in ((16, 32), (32, 64), (64, 96)) for layer in (_conv(a, b, 2), _Residual(b))),
            nn.Flatten(),
            nn.Linear(96 * (landmark_parser.SIZE // 16) ** 2, 192),
            nn.BatchNorm1d(192),
            nn.ReLU(),
        )
        self.weights = nn.Linear(192, len(modes))
        self.doubt = nn.Sequential(nn.Linear(192, 48), nn.ReLU(), nn.Linear(48, 1))
        nn.init.zeros_(self.weights.weight)
        self.mean = nn.Buffer(mean)
        self.modes = nn.Buffer(modes)

    def forward(self, patch: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Maps (N, 3, 80, 80) crops to (N, COUNT, 3) landmarks and (N,) log errors."""
        features = self.features(patch)
        landmarks = self.mean + self.weights(features) @ self.modes
        return landmarks.reshape(-1, COUNT, 3), self.doubt(features)[:, 0] - 4


def eyelid_net() -> nn.Module:
    """Maps (N, 1, 24, 24) crops of an eye to (N, 1) logits of its being closed."""
    layers = _conv(1, 16), _conv(16, 32, 2), _Residual(32), _conv(32, 48, 2)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, 1))


class _XceptionBlock(nn.Module):
    """Halves the size. It is wider inside than Mini-Xception's, which makes it easier to fit to one."""

    def __init__(self, inputs: int, outputs: int, odd_side: bool) -> None:
        super().__init__()
        inner = 2 * outputs
        # As one strided convolution, its gradient crashes torch on the CPU.
        self.shortcut = nn.Sequential(nn.MaxPool2d(1, 2), nn.Conv2d(inputs, outputs, 1))
        self.body = nn.Sequential(
            nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False),
            nn.Conv2d(inputs, inner, 1, bias=False),
            nn.BatchNorm2d(inner),
            nn.ReLU(),
            nn.Conv2d(inner, inner, 3, padding=1, groups=inner, bias=False),
            nn.Conv2d(inner, outputs, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.MaxPool2d(3, 2, int(odd_side), ceil_mode=True),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


class EmotionStudent(nn.Module):
    """An emotion classifier with Mini-Xception's layout, to be distilled from it."""

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(
            nn.Conv2d(1, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 8, 3), nn.BatchNorm2d(8), nn.ReLU()
        )
        self.stages = nn.ModuleList(
            [stem, *(_XceptionBlock(width, 2 * width, width == 32) for width in (8, 16, 32, 64))]
        )
        self.scores = nn.Conv2d(128, len(emotion.EMOTIONS), 3, padding=1)

    def forward(self, patch: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Maps (N, 1, 64, 64) crops to (N, 128) features and (N, 7) logits."""
        *_, last = self.each_stage(patch)
        return last.mean(dim=(2, 3)), self.scores(last).mean(dim=(2, 3))

    def each_stage(self, patch: torch.Tensor) -> list[torch.Tensor]:
        """Returns the feature map after each stage, for matching against the teacher's."""
        return list(accumulate(self.stages, lambda x, stage: stage(x), initial=patch))[1:]


class _SpadeBlock(nn.Module):
    """Doubles the size, with spatially adaptive normalisation (Park et al., 2019, equation 1)."""

    def __init__(self, inputs: int, outputs: int, layers: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(inputs, outputs, 1)
        self.norm = nn.BatchNorm2d(outputs, affine=False)
        self.modulation = nn.Conv2d(outputs, 2 * outputs, 1)
        self.body = nn.Sequential(
            *(layer for _ in range(layers) for layer in (nn.ReLU(), nn.Conv2d(outputs, outputs, 3, padding=1)))
        )

    def forward(self, x: torch.Tensor, layout: torch.Tensor) -> torch.Tensor:
        x = functional.interpolate(self.narrow(x), scale_factor=2.0, mode="bilinear")
        gain, bias = self.modulation(layout).chunk(2, dim=1)
        x = self.norm(x) * (1 + gain) + bias
        return x + self.body(x)


class UNet(nn.Module):
    """A U-Net whose skip connections enter through SPADE, with room for a vector at its bottleneck."""

    def __init__(self, inputs: int, outputs: int, widths: tuple[int, ...] = _WIDTHS, attributes: int = 0) -> None:
        super().__init__()
        a, b, c, d = widths
        stem = nn.Sequential(nn.Conv2d(inputs, a, 4, 2, 1), nn.LeakyReLU(0.2))
        self.layouts = nn.ModuleList([stem, _conv(a, b, 2), _conv(b, c, 2)])
        self.whole = nn.Sequential(_conv(c, d, 2), _Residual(d), _Residual(d))
        self.attributes = nn.Linear(attributes, d) if attributes else None
        if self.attributes is not None:
            nn.init.normal_(self.attributes.weight, std=0.02)
            nn.init.zeros_(self.attributes.bias)
        self.blocks = nn.ModuleList([_SpadeBlock(d, c, 2), _SpadeBlock(c, b, 2), _SpadeBlock(b, a, 1)])
        self.colour = nn.Conv2d(a, 4 * outputs, 3, padding=1)
        nn.init.zeros_(self.colour.weight)

    def forward(self, given: torch.Tensor, attributes: torch.Tensor | None = None) -> torch.Tensor:
        """Maps (N, inputs, H, W) to (N, outputs, H, W). `attributes` is the vector added at the bottleneck."""
        x, layouts = given, []
        for layer in self.layouts:
            x = layer(x)
            layouts.append(x)
        x = self.whole[0](x)
        if self.attributes is not None:
            x = x + self.attributes(attributes)[..., None, None]
        x = self.whole[1:](x)
        for block, layout in zip(self.blocks, reversed(layouts)):
            x = block(x, layout)
        return functional.pixel_shuffle(self.colour(functional.leaky_relu(x, 0.2)), 2)


class DetailNet(nn.Module):
    """A 2x super-resolution network for generated faces."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, padding=1)
        self.body = nn.ModuleList(nn.Conv2d(16, 16, 3, padding=1) for _ in range(4))
        self.colour = nn.Conv2d(16, 12, 3, padding=1)
        nn.init.zeros_(self.colour.weight)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        """Maps (N, 3, H, W) images from -1 to 1 to (N, 3, 2H, 2W), as a residual on bilinear upsampling."""
        x = self.stem(4 * image)
        for layer in self.body:
            x = x + functional.leaky_relu(layer(x), 0.2)  # in this order, onnxruntime makes it one step
        larger = functional.interpolate(image, scale_factor=2.0, mode="bilinear")
        return larger + 0.1 * functional.pixel_shuffle(self.colour(x), 2)


class Painter(UNet):
    """The generator: turns labels and a rough composite (see `face.conditioning`) into BGR from -1 to 1."""

    def __init__(self, inputs: int, attributes: int = 0, widths: tuple[int, ...] = _WIDTHS) -> None:
        super().__init__(inputs, 3, widths, attributes)

    def forward(self, given: torch.Tensor, attributes: torch.Tensor | None = None) -> torch.Tensor:
        """Adds the U-Net's output, as a residual, to the composite in the first three input channels."""
        return given[:, :3] + 0.5 * super().forward(given, attributes)
