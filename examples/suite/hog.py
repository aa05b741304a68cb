"""A face detector plug-in, from dlib's HOG detector: `veilwing run desk --detector hog:detect`."""

import math

import dlib

HOG = dlib.get_frontal_face_detector()


def detect(image):
    boxes, margins, _ = HOG.run(image, 1, -0.5)
    scores = [1 / (1 + math.exp(-4 * margin)) for margin in margins]
    return [(box.left(), box.top(), box.right(), box.bottom(), score) for box, score in zip(boxes, scores)]
