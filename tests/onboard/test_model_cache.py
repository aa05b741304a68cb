"""Built ONNX files and TensorRT's engines in the cache. TensorRT itself is replaced by a recording session."""

import importlib
import shutil
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from veilwing.anonymizer.detection.detector import Detector, load_detector
from veilwing.anonymizer.detection.yunet import load_yunet
from veilwing.anonymizer.detection.yunet_built_in import built_in_yunet
from veilwing.anonymizer.methods.factory import MethodOptions, load_method
from veilwing.anonymizer.models import onnx_graph
from veilwing.anonymizer.models.providers import DETECTOR_PROFILE, use_provider
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS, open_network
from veilwing.core.errors import InputError, RigError
from veilwing.core.files import cached
from veilwing.hil.companion.checks import companion_checks
from veilwing.hil.config import OnboardConfig


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VEILWING_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_cached_file_is_made_once():
    assert cached("a.bin", lambda: b"first") == cached("a.bin", lambda: b"second")
    assert cached("a.bin", lambda: b"third").read_bytes() == b"first"


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:999], lambda old: old[:-99] + bytes(99)])
def test_a_damaged_model_is_built_again(face, damage):
    whole = built_in_yunet().read_bytes()
    built_in_yunet().write_bytes(damage(whole))
    assert load_detector("yunet", None)(face)[0].score > 0.6
    assert built_in_yunet().read_bytes() == whole


def test_another_builder_or_another_onnx_does_not_take_this_ones_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(str(tmp_path))
    for content in ("old", "new"):
        (tmp_path / f"{content}_builder.py").write_text(f"def build(): return b'{content}'")
        importlib.invalidate_caches()
        build = importlib.import_module(f"{content}_builder").build
        assert onnx_graph.cached_model("net", build).read_text() == content
    before = onnx_graph.cached_model("net", build)
    monkeypatch.setattr(metadata, "version", lambda name: "99")
    assert onnx_graph.cached_model("net", build) != before


def test_built_nodes_have_names_of_their_own_as_onnxruntime_1_19_needs():
    names = [node.name for node in onnx.load(str(built_in_yunet())).graph.node]
    assert all(names) and len(set(names)) == len(names)


def test_a_cache_that_cannot_be_made_and_a_file_that_is_no_model_are_explained(cache):
    cache.write_text("a file")
    with pytest.raises(RigError, match="Set VEILWING_CACHE"):
        cached("a.bin", bytes)
    with pytest.raises(InputError, match=r"onnxruntime [\d.]+ says: .*parsing failed"):
        open_network(cache)


@pytest.fixture
def tensorrt(monkeypatch):
    """Sessions run on the CPU. Gives the options and inputs of each that was asked to run on TensorRT."""
    opened = []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, path, options, providers):
            super().__init__(path, options, providers=["CPUExecutionProvider"])
            self.wanted, settings = providers[0]
            if settings:
                engine = Path(settings["trt_engine_cache_path"], "graph.engine")
                if engine.exists() and engine.read_text() != "whole":
                    raise RuntimeError("could not deserialize engine")
                engine.write_text("whole")
                opened.append((settings, self.get_inputs()))

        def get_providers(self):
            return [self.wanted]

    available = ["TensorrtExecutionProvider", *onnxruntime.get_available_providers()]
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    with use_provider("tensorrt"):
        yield opened


def test_new_weights_under_the_old_name_get_their_own_engine(tensorrt, tmp_path):
    path = Path(shutil.copy(SHIPPED_WEIGHTS / "parser.onnx", tmp_path))
    open_network(path)
    open_network(path)
    model = onnx.load(str(path))
    weight = model.graph.initializer[0]
    weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight) + 1, weight.name))
    onnx.save(model, str(path))
    open_network(path)
    first, second, retrained = (options["trt_engine_cache_path"] for options, _ in tensorrt)
    assert first == second != retrained


def test_a_damaged_engine_is_built_again(tensorrt, cache):
    open_network(SHIPPED_WEIGHTS / "parser.onnx")
    [engine] = cache.rglob("*.engine")
    engine.write_text("cut")
    open_network(SHIPPED_WEIGHTS / "parser.onnx")
    assert engine.read_text() == "whole"


def test_every_engine_can_be_built_when_its_network_is_opened(tensorrt):
    load_detector("yunet", None)
    [(options, [given])] = tensorrt
    shapes = [options[f"trt_profile_{kind}_shapes"] for kind in ("min", "opt", "max")]
    assert shapes == [f"{given.name}:1x3x{size}" for size in ("32x32", "768x1312", "2368x2368")]
    load_method("semantic", MethodOptions(region="head"))
    load_method("proxy")
    sides = [side for _, inputs in tensorrt[1:] for each in inputs for side in each.shape]
    assert {type(side) for side in sides} == {int}


def test_the_doctor_builds_and_runs_the_detectors_engine(tensorrt, monkeypatch):
    warmed_up = []
    monkeypatch.setattr(Detector, "warm_up", lambda _, size: warmed_up.append(size))
    assert companion_checks(OnboardConfig())["GPU provider"]().startswith("tensorrt, warmed up")
    assert warmed_up == [(672, 376)]
    assert sum("trt_profile_max_shapes" in options for options, _ in tensorrt) == 2 < len(tensorrt)  # faces, people


@pytest.mark.parametrize("size", [(672, 376), (1280, 720), (2208, 1242), (4400, 4400), (2, 2)])
def test_every_input_of_the_detector_is_within_its_profile(face, size):
    yunet, shapes = load_yunet(None), []

    def network(image, threshold):
        shapes.append(image.shape[:2])
        return yunet(image, threshold) if image.size < 1e6 else np.zeros((0, 15))

    network.name = "recording"
    detector = Detector(network)
    detector.warm_up(size)
    detector(np.ascontiguousarray(np.rot90(np.tile(face[60:180:2, 100:220:2], (7, 7, 1)))))
    assert not (np.array(shapes) % 32).any()
    assert (np.min(shapes, axis=0) >= DETECTOR_PROFILE.smallest).all()
    assert (np.max(shapes, axis=0) <= DETECTOR_PROFILE.largest).all()
