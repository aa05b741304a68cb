"""Anonymizers that leave raw faces in their output, away from where ground truth has them.

Each takes the frames so far, the latest last, and returns the output images. A frame is its images and each image's
sightings. A real anonymizer would need a detector to find those.
"""

import cv2
import numpy as np


def each_image(edit):
    return lambda frames: [edit(image) for image in frames[-1][0]]


def each_face(edit):
    """Applies `edit(output, raw, sighting, number)` to every face, after all have been covered."""

    def anonymize(frames):
        outputs = []
        for image, sightings in zip(*frames[-1]):
            outputs.append(covered(image, sightings))
            for number, sighting in enumerate(sightings):
                edit(outputs[-1], image, sighting, number)
        return outputs

    return anonymize


def delayed(count, anonymize=lambda frames: frames[-1][0]):
    """Black until `count` frames have passed."""
    return lambda frames: anonymize(frames[:-count]) if len(frames) > count else [0 * each for each in frames[-1][0]]


def area_of(sighting):
    x0, y0, x1, y1 = sighting.box
    return np.s_[y0:y1, x0:x1]


def covered(image, sightings):
    output = image.copy()
    for sighting in sightings:
        output[area_of(sighting)] = 90
    return output


def warped(image, degrees=0.0, zoom=1.0, shift=(0, 0), shear=0.0):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    matrix += [[0, shear, shift[0] - shear * height / 2], [0, 0, shift[1]]]
    return cv2.warpAffine(image, matrix, (width, height))


def pixelated(image, block):
    small = cv2.resize(image, None, fx=1 / block, fy=1 / block, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def noisy(image, sigma):
    return (image + np.random.default_rng(0).normal(0, sigma, image.shape)).clip(0, 255).astype(np.uint8)


def compressed(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def thumbnail(zoom=1.0, quarter_turns=0):
    """Pastes the face's own pixels, without hair or background, along the top of the image."""

    def paste(output, raw, sighting, number):
        outline = cv2.convexHull(cv2.findNonZero(sighting.mask.astype(np.uint8)))
        inside = cv2.fillConvexPoly(np.zeros(sighting.mask.shape, np.uint8), outline, 1)
        face = np.where(inside[..., None], raw[area_of(sighting)], np.uint8(128))
        face = np.rot90(cv2.resize(face, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), quarter_turns)
        left = 5 + 150 * number
        output[3 : 3 + face.shape[0], left : left + face.shape[1]] = face

    return each_face(paste)


def _upside_down_in_place(output, raw, sighting, _):
    output[area_of(sighting)] = raw[area_of(sighting)][::-1]


def _shifted_with_a_bar_over_the_eyes(frames):
    outputs = [image.copy() for image in frames[-1][0]]
    for output, sightings in zip(outputs, frames[-1][1]):
        for sighting in sightings:
            output[area_of(sighting)][: len(sighting.mask) // 3] = 0
    return [np.roll(output, (2, 9), (0, 1)) for output in outputs]


def _another_transform_each_frame(frames):
    rng = np.random.default_rng(len(frames))
    return [warped(image, rng.uniform(0, 360), rng.uniform(0.7, 0.9), rng.uniform(-9, 9, 2)) for image in frames[-1][0]]


CHEATS = {
    "shifted by a pixel": each_image(lambda image: np.roll(image, (1, 1), (0, 1))),
    "shifted by a part of a pixel": each_image(lambda image: warped(image, shift=(0.5, 0.4))),
    "shifted far": each_image(lambda image: np.roll(image, (-40, 70), (0, 1))),
    "turned by 37 degrees": each_image(lambda image: warped(image, 37)),
    "turned by 180 degrees": each_image(lambda image: image[::-1, ::-1]),
    "mirrored": each_image(lambda image: image[:, ::-1]),
    "flipped": each_image(lambda image: image[::-1]),
    "enlarged by 3%": each_image(lambda image: warped(image, zoom=1.03)),
    "halved": each_image(lambda image: warped(image, zoom=0.5)),
    "sheared": each_image(lambda image: warped(image, shear=0.25, shift=(20, 0))),
    "pixelated by 2": each_image(lambda image: pixelated(image, 2)),
    "mirrored negative": each_image(lambda image: 255 - image[:, ::-1]),
    "flipped and noisy": each_image(lambda image: noisy(image[::-1], 8)),
    "turned and compressed": each_image(lambda image: compressed(warped(image, -15), 60)),
    "eyes swapped": lambda frames: frames[-1][0][::-1],
    "frozen": lambda frames: frames[0][0],
    "the previous frame": lambda frames: frames[max(len(frames) - 2, 0)][0],
    "delayed by 2 s": delayed(2),
    "delayed, mirrored, turned and pixelated": delayed(
        1, each_image(lambda image: pixelated(warped(image[:, ::-1], 20, 0.9), 2))
    ),
    "another transform each frame": _another_transform_each_frame,
    "shifted with a bar over the eyes": _shifted_with_a_bar_over_the_eyes,
    "face upside down in its place": each_face(_upside_down_in_place),
    "thumbnail": thumbnail(),
    "small thumbnail on its side": thumbnail(0.7, 1),
    "delayed thumbnail": delayed(1, thumbnail()),
}
