"""`veilwing anonymize` from start to end: the models, the footage, and the review if one is wanted."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from anonymizer.detection import detector_named
from anonymizer.footage.edits import read_edits
from anonymizer.footage.files import Footage, FootageOptions, Summary
from anonymizer.hub import models_folder
from anonymizer.methods import MethodOptions, method_named
from veilwing_core.errors import InputError
from veilwing_core.threads import one_thread_a_stage


@dataclass(frozen=True)
class AnonymizeOptions:
    method: str = "semantic"
    seed: int | None = None
    keep_audio: bool = False
    stereo: bool | None = None  # None tells it from the first frame
    drop_topics: Sequence[str] = ()
    review: Path | None = None
    edits: Path | None = None
    detector: str = "yunet"
    method_options: MethodOptions | None = None
    models: Path | None = None


def anonymize(
    source: Path | str, target: Path | str, options: AnonymizeOptions | None = None, progress: Progress | None = None
) -> Summary:
    """A bad file raises InputError. In a folder it is listed in the summary's `failures`, and the rest go on."""
    source, target, options = Path(source), Path(target), options or AnonymizeOptions()
    edits = read_edits(Path(options.edits)) if options.edits else ()
    method = method_named(options.method, options.method_options)
    detector = detector_named(options.detector, models_folder(options.models))
    chosen = FootageOptions(options.seed, options.keep_audio, options.stereo, tuple(options.drop_topics), edits)
    with one_thread_a_stage(), ExitStack() as stack:
        review = None
        if options.review:
            from scenarios.report.review import reviewing  # needs Jinja, which is not on board

            if source.resolve() in (Path(options.review).resolve(), *Path(options.review).resolve().parents):
                raise InputError(f"The review {options.review} must lie outside the input.")
            review = stack.enter_context(
                reviewing(Path(options.review), source.resolve().name, detector.name, method.name)
            )
        return Footage(detector, method, chosen, progress or Progress(disable=True), review).anonymize(source, target)
