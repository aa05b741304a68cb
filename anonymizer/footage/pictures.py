"""Reading and writing still pictures."""

from __future__ import annotations

import warnings
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

from veilwing_core.errors import InputError
from veilwing_core.files import written_whole

PICTURE_ENDINGS = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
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
    return [path for path in files_under(folder) if path.suffix.lower() in PICTURE_ENDINGS]


def refuse_if_huge(path: Path, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(f"{path} is {width}x{height}, past the limit of {MOST_PIXELS // 10**6} megapixels.")


def read_picture(path: Path) -> np.ndarray:
    """BGR in sRGB, upright as a viewer shows it. What is transparent becomes white."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is the lower limit
            with Image.open(path) as stored:
                refuse_if_huge(path, *stored.size)
                # The further pictures of a phone's JPEG (MPO) are previews and depth maps, not content.
                if getattr(stored, "n_frames", 1) > 1 and stored.format != "MPO":
                    raise InputError(f"{path} holds several pictures. Split it, or convert it to a video.")
                picture = ImageOps.exif_transpose(stored)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from error
    if picture.mode in ("I", "F"):
        raise InputError(f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.")
    if picture.mode.startswith("I;16"):  # 16-bit grey, which `convert` would clip instead of scaling
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.mode in ("RGB", "RGBA", "CMYK") and "icc_profile" in picture.info:
        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            profile, mode = BytesIO(picture.info["icc_profile"]), picture.mode.replace("CMYK", "RGB")
            picture = (
                ImageCms.profileToProfile(picture, profile, ImageCms.createProfile("sRGB"), outputMode=mode) or picture
            )
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.ascontiguousarray(np.asarray(flat)[..., 2::-1])


def write_picture(path: Path, image: np.ndarray) -> None:
    """Pixels only: no metadata of the original comes along."""
    with written_whole(path) as partial:
        Image.fromarray(image[..., ::-1]).save(partial, quality=95)
