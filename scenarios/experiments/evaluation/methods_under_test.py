"""The candidates of an evaluation: a method, another tool's output, or the raw pictures as the control."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from veilwing.anonymizer.factory import LoadedAnonymizer
from veilwing.anonymizer.footage.pictures import read_picture
from veilwing.anonymizer.methods.factory import Baseline
from veilwing.anonymizer.pipeline import AnonymizerStream, BuiltinAnonymizer
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame


@dataclass(frozen=True)
class MethodUnderTest:
    """A source of anonymized pictures to score. `draws` is the number of seeds to try on each picture."""

    name: str
    description: str
    anonymized: Callable[[Path, np.ndarray, Sequence[int]], list[np.ndarray]]  # a picture's name, pixels and seeds
    draws: int = 1
    for_video: Callable[[int], AnonymizerStream] | None = None


def from_config(name: str, anonymizer: LoadedAnonymizer, draws: int) -> MethodUnderTest:
    """A built-in method or a plug-in, which anonymizes each picture with `draws` seeds."""

    def anonymized(path: Path, image: np.ndarray, seeds: Sequence[int]) -> list[np.ndarray]:
        try:
            if isinstance(anonymizer, BuiltinAnonymizer):
                return list(map(anonymizer.for_any_seed(image), seeds))
            return [anonymizer.start(seed)(RawFrame(0, (image,))).frame.images[0] for seed in seeds]
        except Exception as error:  # a plug-in can raise anything
            raise InputError(f"The anonymizer {name} failed on {path}: {type(error).__name__}: {error}") from error

    ignores_seed = isinstance(anonymizer, BuiltinAnonymizer) and isinstance(anonymizer.method, Baseline)
    return MethodUnderTest(name, anonymizer.name, anonymized, 1 if ignores_seed else draws, anonymizer.start)


def from_output_folder(folder: Path, counterparts: dict[Path, Path]) -> MethodUnderTest:
    """Returns a contender that reads another tool's output. `counterparts` maps each raw picture to its file."""

    def anonymized(name: Path, image: np.ndarray, _: Sequence[int]) -> list[np.ndarray]:
        theirs = read_picture(counterparts[name])
        if abs(np.log(theirs.shape[0] / theirs.shape[1] * image.shape[1] / image.shape[0])) > 0.05:
            raise InputError(
                f"{counterparts[name]} has another shape than the raw picture, so its face cannot be found."
            )
        return [cv2.resize(theirs, image.shape[1::-1], interpolation=cv2.INTER_AREA)]

    return MethodUnderTest(folder.resolve().name, "a folder that another tool has anonymized", anonymized)


RAW = MethodUnderTest("raw", "the pictures as they are", lambda _, image, __: [image])


def with_unique_names(methods_under_test: Sequence[MethodUnderTest]) -> list[MethodUnderTest]:
    """Makes the names unique by numbering, since a folder may be named like another, a method or the control."""
    named = {RAW.name: RAW}
    for each in methods_under_test:
        name, number = each.name, 1
        while name in named:
            name = f"{each.name} ({(number := number + 1)})"
        named[name] = replace(each, name=name)
    return list(named.values())[1:]
