"""The anonymizer's configuration, for every entry point. msgspec reads its annotations on Python 3.8 too."""

import os
from pathlib import Path
from typing import Any, List, Literal, Optional, Sequence

import msgspec
from typing_extensions import Annotated

from veilwing.anonymizer.methods.factory import METHOD_OF_OPTION, MethodOptions, check_options, default_region
from veilwing.anonymizer.models.runtime import desktop_provider
from veilwing.core.errors import InputError
from veilwing.core.plugins import is_plugin


class AnonymizerConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Which anonymizer runs, and how. It is also the `[anonymizer]` section of the companion's TOML file."""

    method: str = "semantic"  # a built-in method, or a plug-in as module:object
    region: Optional[str] = None  # as in `MethodOptions`
    provider: Literal["auto", "tensorrt", "cuda", "cpu"] = "auto"  # ONNX Runtime's execution provider
    budget_s: Annotated[float, msgspec.Meta(gt=0, lt=1e6)] = 0.075  # for one frame, in the onboard pipeline
    models: Optional[Path] = None  # a folder of third-party model files
    weights: Optional[Path] = None  # a folder from `veilwing train`
    detector: str = "yunet"  # or "faceboxes", or a plug-in as module:object
    geometry: str = "borrowed"
    proxies: Optional[Path] = None  # a file from `veilwing proxies`
    plugin_folder: Optional[Path] = None  # searched after Python's path; by default the working folder

    @staticmethod
    def on_desktop(
        method: str, detector: str, options: Optional[MethodOptions], models: "Optional[os.PathLike[str]]"
    ) -> "AnonymizerConfig":
        """The configuration that a desktop command's options describe."""
        options = options or MethodOptions()
        return AnonymizerConfig(
            method=method,
            region=options.region,
            provider=desktop_provider(),
            models=Path(models) if models else None,
            weights=options.weights,
            detector=detector,
            geometry=options.geometry,
            proxies=options.proxies,
        )

    @property
    def is_plugin(self) -> bool:
        """Whether `method` names the user's own anonymizer."""
        return is_plugin(self.method)

    @property
    def label(self) -> str:
        """The method's name, with those options that change what it costs."""
        usual = {default_region(self.method), _DEFAULT.detector}
        return ", ".join([self.method, *(each for each in (self.region, self.detector) if each and each not in usual)])

    @property
    def method_options(self) -> MethodOptions:
        """The part of the configuration that a built-in method takes."""
        return MethodOptions(self.weights, self.region, self.geometry, self.proxies)

    def with_changes(self, **changes: Any) -> "AnonymizerConfig":
        """A copy in which the given fields differ."""
        return msgspec.structs.replace(self, **changes)

    def for_each(self, methods: Sequence[str]) -> "List[AnonymizerConfig]":
        """A configuration for each method, with only those options that apply to it.

        Raises InputError for an unknown name, and for an option that applies to none of the methods.
        """
        built_in = [name for name in methods if not self.with_changes(method=name).is_plugin]
        is_plain = self.method_options in (MethodOptions(), MethodOptions(region="face")) and self.detector == "yunet"
        if methods and not built_in and not is_plain:
            raise InputError(
                f"--detector, --weights, --region, --geometry and --proxies do not reach into {methods[0]}."
            )
        check_options(built_in, self.method_options)
        configs = []
        for name in methods:
            unused = [option for option, method in METHOD_OF_OPTION.items() if method != name]
            if name not in built_in:
                unused += ["weights", "detector"]
            defaults = {option: getattr(_DEFAULT, option) for option in unused}
            configs.append(self.with_changes(method=name, **defaults))
        return configs


_DEFAULT = AnonymizerConfig()
