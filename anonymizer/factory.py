"""Loading the anonymizer that a configuration names."""

from __future__ import annotations

from typing import Union

from veilwing.anonymizer.body.person_detector import load_person_detector
from veilwing.anonymizer.config import AnonymizerConfig
from veilwing.anonymizer.detection.detector import load_detector
from veilwing.anonymizer.methods.factory import load_method
from veilwing.anonymizer.models.hub import models_folder
from veilwing.anonymizer.models.providers import use_provider
from veilwing.anonymizer.pipeline import BuiltinAnonymizer
from veilwing.anonymizer.plugins import PluginAnonymizer

LoadedAnonymizer = Union[BuiltinAnonymizer, PluginAnonymizer]


def load_anonymizer(config: AnonymizerConfig) -> LoadedAnonymizer:
    """Opens the networks, or imports the plug-in. Call `start` on the result for each stream of frames."""
    [config] = config.for_each([config.method])
    if config.is_plugin:
        return PluginAnonymizer(config.method, config.plugin_folder)
    with use_provider(config.provider) as provider:
        method = load_method(config.method, config.method_options)
        models = models_folder(config.models)
        # `none` is the control, with which SLAM must get just what it gets from raw frames.
        people = None if config.method == "none" else load_person_detector(models, config.region == "person")
        return BuiltinAnonymizer(load_detector(config.detector, models, config.plugin_folder), method, provider, people)
