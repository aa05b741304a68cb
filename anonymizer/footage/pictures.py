"""Reading and writing still pictures."""

from __future__ import annotations

import warnings
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from veilwing.core.errors import InputError
from veilwing.core.files import atomic_write

with suppress(ImportError):  # the companion's small install has no HEIC
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)

# Pillow's formats that are written, by their endings.
PICTURE_FORMATS = {
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **dict.fromkeys((".tif", ".tiff"), "TIFF"),
    **dict.fromkeys((".heic", ".heif"), "HEIF"),
    **dict.fromkeys((".pgm", ".ppm", ".pnm"), "PPM"),
    **{f".{name.lower()}": name for name in ("PNG", "BMP", "WEBP", "AVIF")},
}
PICTURE_ENDINGS = tuple(PICTURE_FORMATS)
RAW_ENDINGS = (".dng", ".gpr", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
# Pillow knows these by their headers, and has no decoder of its own for them. GIF is taken as video.
_NOT_PICTURES = ("BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF", "GIF")
_DNG_VERSION_TAG = 50706
MOST_PIXELS = 64_000_000


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, but for hidden ones such as `.DS_Store` and `._photo.jpg`.

    A link to a folder is named, and not followed.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found = (path for path in folder.rglob("*") if path.is_file() or path.is_symlink())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def pictures_under(folder: Path) -> list[Path]:
    """Lists the image files at any depth under a folder, sorted."""
    return [path for path in files_under(folder) if path.suffix.lower() in PICTURE_ENDINGS]


def picture_format(path: Path | BinaryIO) -> str | None:
    """Pillow's name for the format of a file, by its content, or None if that is not a picture."""
    with suppress(OSError, SyntaxError, ValueError, Image.DecompressionBombError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path) as stored:
            return None if stored.format in _NOT_PICTURES else "JPEG" if stored.format == "MPO" else stored.format
    return None


def raw_file_error(name: object) -> InputError:
    """The error for a camera's raw file, of which a decoder would give only the preview."""
    return InputError(f"{name} is a camera's raw file. Develop it to a JPEG or TIFF, as with darktable, and give that.")


def refuse_if_huge(name: object, width: int, height: int) -> None:
    """Raises InputError if an image has more than MOST_PIXELS pixels."""
    if width * height > MOST_PIXELS:
        raise InputError(f"{name} is {width}x{height}, past the limit of {MOST_PIXELS // 10**6} megapixels.")


def open_picture(source: Path | BinaryIO, name: object) -> Image.Image:
    """Opens an image with its EXIF orientation applied, in mode L, LA, I;16, RGB or RGBA. `name` labels errors."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is the lower limit
            with Image.open(source) as stored:
                refuse_if_huge(name, *stored.size)
                if _DNG_VERSION_TAG in getattr(stored, "tag_v2", ()):
                    raise raw_file_error(name)
                # The further pictures of a phone's JPEG (MPO) are previews and depth maps, not content.
                if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":
                    raise InputError(f"{name} holds several pictures. Split it, or convert it to a video.")
                picture = ImageOps.exif_transpose(stored)
                is_16_bit = stored.format == "PPM" and stored.mode == "I"
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is past the limit of {MOST_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:  # whose message shows a Python object
        raise InputError(f"{name} cannot be read as a picture: it is in no known format.") from error
    except (OSError, SyntaxError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{name} cannot be read as a picture: {error}") from error
    if picture.mode in ("I", "F") and not is_16_bit:
        raise InputError(f"{name} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.")
    if picture.mode.startswith("I"):
        deep = Image.fromarray(np.asarray(picture).astype(np.uint16))
        deep.info = picture.info
        return deep
    if picture.mode == "CMYK":
        return _in_srgb(picture, "RGB")
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if picture.has_transparency_data:
        mode += "A"
    return picture if picture.mode == mode else picture.convert(mode)


def read_picture(path: Path) -> np.ndarray:
    """Reads an image as (height, width, 3) uint8 BGR in sRGB. Transparent pixels become white."""
    picture = open_picture(path, path)
    if picture.mode.startswith("RGB"):
        picture = _in_srgb(picture, picture.mode)
    return as_bgr(picture)


def write_picture(path: Path, image: np.ndarray) -> None:
    """Writes a BGR image atomically, in the format of the path's extension."""
    with atomic_write(path) as partial:
        Image.fromarray(image[..., ::-1]).save(partial, quality=95)


def as_bgr(picture: Image.Image) -> np.ndarray:
    """Converts a Pillow image to (height, width, 3) uint8 BGR on a white background."""
    opaque = picture if picture.mode == "RGB" else flatten_alpha(picture).convert("RGB")
    return cv2.cvtColor(np.asarray(opaque), cv2.COLOR_RGB2BGR)


def flatten_alpha(picture: Image.Image) -> Image.Image:
    """Reduces a Pillow image to 8 bits and composites it on white."""
    if picture.mode == "I;16":
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert(picture.mode.rstrip("A"))


def _in_srgb(picture: Image.Image, mode: str) -> Image.Image:
    profile = picture.info.pop("icc_profile", None)
    with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
        if profile:
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, BytesIO(profile), srgb, outputMode=mode) or picture
    return picture.convert(mode)
