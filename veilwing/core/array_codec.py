"""MessagePack documents that hold numpy arrays, without loss."""

from __future__ import annotations

from io import BytesIO
from typing import Any, TypeVar

import cv2
import msgspec
import numpy as np

Document = TypeVar("Document")


def encode_document(document: object) -> bytes:
    """Encodes dataclasses, structs and built-in containers, with the arrays in them."""
    return msgspec.msgpack.encode(document, enc_hook=_packed)


def decode_document(stored: bytes, kind: type[Document]) -> Document:
    """Decodes what `encode_document` made. Raises `msgspec.DecodeError` if it is not a `kind`."""
    return msgspec.msgpack.decode(stored, type=kind, dec_hook=_unpacked)


def _packed(value: np.ndarray | np.generic) -> Any:
    """Encodes an image as PNG, a mask as compressed NPZ, any other array as NPY, and a scalar as a built-in value."""
    if isinstance(value, np.generic):
        return value.item()
    if value.ndim == 3 and value.dtype == np.uint8:
        return cv2.imencode(".png", value)[1].tobytes()
    stored = BytesIO()
    if value.ndim == 2 and value.itemsize == 1:
        np.savez_compressed(stored, mask=value)
    else:
        np.save(stored, value)
    return stored.getvalue()


def _unpacked(_: type, stored: bytes) -> Any:
    if stored.startswith(b"\x89PNG"):
        return cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)
    return np.load(BytesIO(stored))["mask"] if stored.startswith(b"PK") else np.load(BytesIO(stored))
