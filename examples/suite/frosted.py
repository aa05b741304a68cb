"""An anonymizer of our own, which needs no detector: frosted glass over the whole picture."""

import cv2


class Frosted:
    def __init__(self, seed):
        pass

    def __call__(self, frame):
        return [cv2.blur(image, (25, 25)) for image in frame.images]
