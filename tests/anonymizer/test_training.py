import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch
from safetensors.torch import save_file

from veilwing.anonymizer.imaging.raster import CLASSES
from veilwing.anonymizer.methods.factory import MethodOptions, load_method
from veilwing.anonymizer.models.runtime import SHIPPED_WEIGHTS, open_network
from veilwing.anonymizer.pipeline import Anonymizer
from veilwing.anonymizer.privacy.recognisers import DlibRecogniser
from veilwing.anonymizer.training.data.augment import to_network_range
from veilwing.anonymizer.training.paper.networks import PatchGan, Vgg
from veilwing.anonymizer.training.paper.pairs import celeba_pairs
from veilwing.anonymizer.training.run import STEPS, FastPreset, PaperPreset, train
from veilwing.anonymizer.training.tasks.train_embedding_fuser import DifferentiableDlib
from veilwing.core.errors import InputError
from veilwing.core.frames import RawFrame

VGG19_CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25, 28, 30, 32, 34)


def replaced_share(detector, photo, method):
    result = Anonymizer(detector, method)(RawFrame(0, (photo,)))
    return (result.frame.images[0] != photo)[70:135, 66:126].any(axis=2).mean()


@pytest.mark.long
def test_fast_resumes_where_it_stopped_and_its_weights_run(data, tmp_path, photo, detector):
    faces = tmp_path / "faces"
    faces.mkdir()
    for path in sorted((data / "synthetic_faces/open/faker").iterdir())[:56]:
        (faces / path.name).symlink_to(path)

    def run(folder, steps, others=0):
        counts = dict.fromkeys(STEPS, others) | {"parser": steps, "generator": steps}
        train(faces, tmp_path / folder, data / "models", FastPreset(counts, proxies=200))
        return {name: torch.load(tmp_path / folder / f"{name}.pt") for name in ("parser", "generator")}

    halfway = run("resumed", 2)["generator"]["lesson"]["network.colour.weight"]
    resumed, unbroken = run("resumed", 3, others=1), run("unbroken", 3)
    torch.testing.assert_close(resumed["parser"]["lesson"], unbroken["parser"]["lesson"], atol=1e-4, rtol=0)
    painters = [run["generator"]["lesson"]["network.colour.weight"] for run in (resumed, unbroken)]
    torch.testing.assert_close(*painters, atol=1e-5, rtol=0)
    assert not torch.equal(halfway, painters[0])
    finished = (tmp_path / "resumed/face_space.npz").read_bytes()
    (tmp_path / "resumed/parser.pt").write_text("damaged")
    with pytest.raises(InputError, match=r"parser\.pt is not a checkpoint"):
        run("resumed", 4)
    assert (tmp_path / "resumed/face_space.npz").read_bytes() == finished
    for name, options in (("semantic", {}), ("semantic", {"region": "face"}), ("proxy", {})):
        assert replaced_share(detector, photo, load_method(name, MethodOptions(tmp_path / "resumed", **options))) > 0.95


@pytest.fixture
def vgg(tmp_path):
    """Laid out as VGG-19, four channels wide."""
    generator, tensors = torch.Generator().manual_seed(0), {"head.fc.weight": torch.zeros(2, 2)}
    for place in VGG19_CONVOLUTIONS:
        tensors[f"features.{place}.weight"] = 0.25 * torch.randn(4, 4 if place else 3, 3, 3, generator=generator)
        tensors[f"features.{place}.bias"] = torch.full((4,), 0.1)
    save_file(tensors, tmp_path / "vgg.safetensors")
    return tmp_path / "vgg.safetensors"


@pytest.fixture
def celeba(tmp_path):
    """Discs of skin under hair, numbered across two of the mask folders."""
    folder, rng = tmp_path / "celeba", np.random.default_rng(0)
    (folder / "CelebA-HQ-img").mkdir(parents=True)
    for number in range(1996, 2004):
        picture = np.full((128, 128, 3), 230, np.uint8)
        masks = folder / "CelebAMask-HQ-mask-anno" / str(number // 2000)
        masks.mkdir(parents=True, exist_ok=True)
        x = int(rng.integers(50, 78))
        for part, y, radius, colour in (("skin", 70, 40, (120, 150, 200)), ("hair", 30, 28, (30, 30, 40))):
            cv2.circle(picture, (x, y), radius, colour, -1)
            mask = cv2.circle(np.zeros((64, 64, 3), np.uint8), (x // 2, y // 2), radius // 2, (255,) * 3, -1)
            cv2.imwrite(str(masks / f"{number:05d}_{part}.png"), mask)
        cv2.imwrite(str(folder / "CelebA-HQ-img" / f"{number}.jpg"), picture)
    return folder


def test_celebas_masks_are_merged_with_hair_on_top(celeba):
    picture, labels = celeba_pairs(celeba)[-1](32)
    assert picture.shape == (32, 32, 3)
    assert [CLASSES[labels[row, 16]] for row in (9, 20, 31)] == ["hair", "skin", "background"]
    (celeba / "CelebAMask-HQ-mask-anno/1/02001_skin.png").unlink()
    with pytest.raises(InputError, match=r"2001\.jpg has no masks"):
        celeba_pairs(celeba)


@pytest.mark.long
def test_paper_learns_and_its_weights_run(celeba, vgg, tmp_path, photo, detector):
    train(celeba, tmp_path / "out", None, PaperPreset(steps=40, size=64, width=4, batch=1, vgg=vgg))
    picture, labels = celeba_pairs(celeba)[0](64)
    [[odds]] = open_network(tmp_path / "out/segmentation.onnx").run(None, {"input": to_network_range(picture)[None]})
    assert (odds.argmax(axis=0) == labels).mean() > 0.7
    assert replaced_share(detector, photo, load_method("semantic", MethodOptions(tmp_path / "out"))) > 0.95
    with pytest.raises(InputError, match="at this size"):
        train(celeba, tmp_path / "out", None, PaperPreset(steps=41, size=64, width=8, batch=1, vgg=vgg))


@pytest.mark.long
def test_under_torchrun_both_processes_shape_the_weights(celeba, vgg, tmp_path):
    train(celeba, tmp_path / "alone", None, PaperPreset(steps=2, size=64, width=2, batch=1, vgg=vgg))
    options = f"--preset paper --steps 2 --size 64 --width 2 --batch 1 --vgg {vgg} --out {tmp_path / 'two'}".split()
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*launcher, "--nproc-per-node=2", "-m", "veilwing", "train", celeba, *options], check=True)
    alone, two = (torch.load(tmp_path / name / "synthesis.pt") for name in ("alone", "two"))
    assert two["step"] == 2
    assert not torch.allclose(*(each["lesson"]["segmenter.0.weight"] for each in (alone, two)), atol=1e-5, rtol=0)


def test_vgg_gives_the_first_activation_of_each_block(vgg):
    assert [stage.shape[-1] for stage in Vgg(vgg)(torch.zeros(1, 3, 64, 64))] == [64, 32, 16, 8, 4]


def test_a_file_that_holds_no_vgg_is_refused(tmp_path):
    torch.save({}, tmp_path / "vgg19.pth")
    save_file({"conv1.weight": torch.zeros(1)}, tmp_path / "resnet.safetensors")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="file of a VGG"):
            Vgg(path)


def test_a_patchgan_verdict_sees_seventy_pixels():
    judge, picture = PatchGan(1, 2), torch.rand(1, 1, 160, 160, requires_grad=True)
    for layer in judge.layers[1:-1]:
        del layer[1]  # the normalisation, whose statistics see everything
    judge(picture)[-1][0, 0, 10, 10].backward()
    assert picture.grad[0, 0].any(dim=0).sum() == 70


def test_the_attribute_recogniser_in_torch_is_dlibs(gallery):
    recogniser = DlibRecogniser()
    chip = torch.tensor(recogniser.chip(gallery[0])).permute(2, 0, 1)[None].float()
    assert DifferentiableDlib()(chip)[0].numpy() == pytest.approx(recogniser(gallery[0]), abs=1e-4)


def test_an_option_of_the_other_preset_is_refused(veilwing, tmp_path):
    done = veilwing("train", tmp_path, "--out", tmp_path / "out", "--size", 64)
    assert (done.returncode, done.stderr) == (2, "Error: --size is not an option of the preset fast.\n")


def test_shipped_weights_are_small_and_open_on_the_xaviers_runtime_versions():
    assert sum(path.stat().st_size for path in SHIPPED_WEIGHTS.iterdir()) <= 35e6
    for name in (*STEPS, "people"):
        model = onnx.load(SHIPPED_WEIGHTS / f"{name}.onnx")
        assert (model.ir_version, model.opset_import[0].version) == (8, 17)
