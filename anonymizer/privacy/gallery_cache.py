"""Keeping the attacker's embeddings of a gallery from one run to the next."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from io import BytesIO
from typing import Callable, Sequence

import cv2
import numpy as np
import onnxruntime

from veilwing.core.files import cached, source_digest

_GALLERY_SEED = 0x6A11E27  # any that no run is given


def gallery_seeds(count: int) -> list[int]:
    """The seeds with which the attacker anonymizes a gallery's pictures. They are the same in every run."""
    return list(np.random.default_rng(_GALLERY_SEED).integers(2**63, size=count).tolist())


@dataclass(frozen=True)
class GalleryCache:
    """Stores arrays that are computed from a gallery's images, in the cache folder. By default it stores nothing.

    `attacker` and `anonymizer` name all the models and settings in use. Leave `attacker` None for a gallery that
    may show real people, and `anonymizer` None for a plug-in, whose code may change under the same name.
    """

    attacker: str | None = None
    anonymizer: str | None = None

    def clear(
        self, name: str, images: Sequence[np.ndarray], compute: Callable[[], list[np.ndarray]]
    ) -> list[np.ndarray]:
        """Returns `compute()`, which depends on the images and the attacker alone. `name` says what it computes."""
        if self.attacker is None:
            return compute()
        versions = np.__version__, cv2.__version__, onnxruntime.__version__
        code = source_digest("core/*.py", "anonymizer/**/*.py")
        digest = hashlib.sha256(repr((name, self.attacker, versions, code)).encode())
        for image in images:
            digest.update(image.tobytes())

        def packed() -> bytes:
            np.savez_compressed(file := BytesIO(), *compute())
            return file.getvalue()

        with np.load(cached(f"embeddings-{digest.hexdigest()[:16]}.npz", packed)) as arrays:
            return list(arrays.values())

    def anonymized(
        self, name: str, images: Sequence[np.ndarray], compute: Callable[[], list[np.ndarray]]
    ) -> list[np.ndarray]:
        """Like `clear`, for a `compute` that also runs the anonymizer."""
        return compute() if self.anonymizer is None else self.clear(f"{name}, {self.anonymizer}", images, compute)


NO_CACHE = GalleryCache()
