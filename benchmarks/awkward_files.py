"""One face saved in the many ways in which people really have their files."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

FRAMES = 6


def write_awkward_files(image: np.ndarray, folder: Path) -> dict[Path, list[float]]:
    """Each file shows `image`. Returns the times of each one's frames, in seconds."""
    folder.mkdir(parents=True, exist_ok=True)
    picture, exif = Image.fromarray(image[..., ::-1]), Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(folder / "rotated.jpg", exif=exif, quality=95)
    Image.fromarray(257 * np.asarray(picture.convert("L"), np.uint16)).save(folder / "16-bit.png")
    for name, mode in (("grey.tiff", "L"), ("alpha.png", "RGBA"), ("palette.png", "P"), ("cmyk.jpg", "CMYK")):
        picture.convert(mode, palette=Image.Palette.ADAPTIVE).save(folder / name)
    for name in ("plain.webp", "Été 1.JPG"):
        picture.save(folder / name, quality=95)
    times = {path: [0.0] for path in folder.iterdir()}
    steady = [number / 10 for number in range(FRAMES)]
    for name, stamps, codec, pixels in (
        ("portrait.mp4", steady, "libx264", "yuv420p"),
        ("variable-rate.mp4", [0, 0.1, 0.2, 0.5, 0.6, 0.7], "libx264", "yuv420p"),
        ("100-fps.avi", [number / 100 for number in range(FRAMES)], "mjpeg", "yuvj420p"),
        ("10-bit.mov", steady, "libx265", "yuv420p10le"),
        ("interlaced.mkv", steady, "libx264", "yuv420p"),
        ("moving.gif", steady, "gif", "rgb8"),
    ):
        times[folder / name] = stamps
        with av.open(folder / name, "w") as container:
            rate, turned = round(1 / stamps[1]), name.startswith("portrait")
            options = {"flags": "+ildct+ilme"} if name.startswith("interlaced") else {}
            if codec == "libx265":
                options["x265-params"] = "log-level=0"
            stream = container.add_stream(codec, rate, options)
            assert isinstance(stream, av.VideoStream)
            stored = np.ascontiguousarray(np.rot90(image, int(turned)))
            codec_context = stream.codec_context
            codec_context.height, codec_context.width, codec_context.pix_fmt = *stored.shape[:2], pixels
            if turned:
                stream.set_display_rotation(-90)
            for stamp in stamps:
                frame = av.VideoFrame.from_ndarray(stored, format="bgr24")
                frame.pts, frame.time_base = round(stamp * rate), Fraction(1, rate)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    return times
