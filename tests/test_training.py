import onnx
import pytest
import torch

from anonymizer.methods import method_named
from anonymizer.pipeline import Anonymizer
from anonymizer.runtime import SHIPPED_WEIGHTS
from anonymizer.training.run import Plan, train
from veilwing_core.frames import RawFrame


def test_training_resumes_where_it_stopped_and_its_weights_run(data, tmp_path, photo, detector):
    faces = tmp_path / "faces"
    faces.mkdir()
    for path in sorted((data / "synthetic_faces/open/faker").iterdir())[:70]:
        (faces / path.name).symlink_to(path)
    for folder, steps in (("unbroken", 4), ("resumed", 2), ("resumed", 4)):
        train(faces, tmp_path / folder, data / "models", Plan(steps, steps))
        if steps == 2:
            halfway = torch.load(tmp_path / folder / "generator.pt")["lesson"]["network.colour.weight"]
    for name in ("parser.pt", "generator.pt"):
        unbroken, resumed = (torch.load(tmp_path / folder / name) for folder in ("unbroken", "resumed"))
        assert resumed["step"] == 4
        torch.testing.assert_close(resumed["lesson"], unbroken["lesson"], atol=1e-4, rtol=0)
    assert not torch.equal(halfway, resumed["lesson"]["network.colour.weight"])
    result = Anonymizer(detector, method_named("semantic", tmp_path / "resumed"))(RawFrame(0, (photo,)))
    assert (result.frame.images[0] != photo)[70:135, 66:126].any(axis=2).mean() > 0.95


@pytest.mark.parametrize("name", ["parser.onnx", "generator.onnx"])
def test_shipped_weights_open_on_the_xaviers_runtime_versions(name):
    model = onnx.load(SHIPPED_WEIGHTS / name)
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)
