import json
import shutil

import pytest
import timm
import torch
from lightning import Trainer
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.optim import RMSpropTF

import effnet
from effnet.data.order import Layout
from effnet.training.module import EfficientNetModule
from tests.runs import TINY, assert_same_run, checkpoint, prepare, rows, train, write_colours


def test_a_run_leaves_its_folder_as_documented(finished):
    names = {"recipe.yaml", "metrics.jsonl", "result.json", "last.ckpt", "best.ckpt", "model"}
    assert {path.name for path in finished.iterdir()} - {".lock"} == names
    result = json.loads((finished / "result.json").read_text())
    assert (result["images"], result["split"], result["steps"], result["seed"]) == (21, "val", 13, 0)
    assert (result["batch_norm_batch"], result["threads"], result["precision"]) == (16, 1, "fp32")
    assert result["versions"]["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert [row["step"] for row in rows(finished)] == [2, 4, 6, 8, 9, 10, 12, 13]
    assert [row["step"] for row in rows(finished) if "val/ema_top1" in row] == [4, 9, 13]
    assert (
        result["format_version"] == checkpoint(finished)["format_version"] == rows(finished)[0]["format_version"] == 1
    )


def test_the_resolved_recipe_repeats_the_run(finished, tmp_path):
    machine = {key: value for key, value in TINY.items() if key.startswith(("machine.", "logging."))}
    effnet.train(finished / "recipe.yaml", out=tmp_path, overrides=machine)
    assert_same_run(tmp_path, finished)


def test_a_short_run_learns_in_both_weights_and_its_saved_model_scores_as_logged(learned):
    result, last = json.loads((learned / "result.json").read_text()), rows(learned)[-1]
    assert last["val/top1"] > 90 and last["val/ema_top1"] > 90
    assert effnet.evaluate(learned)["top1"] == result["top1"] == last["val/top1"]


def test_the_best_checkpoint_is_chosen_on_the_minival_while_the_last_one_advances(colours, tmp_path, monkeypatch):
    scores, original = iter([50.0, 80.0, 20.0]), EfficientNetModule.on_validation_epoch_end

    def rigged(module):
        original(module)
        module.scores["ema"]["top1"] = next(scores)

    monkeypatch.setattr(EfficientNetModule, "on_validation_epoch_end", rigged)
    result = train(colours, tmp_path, {"data.minival": 8, "selection.weights": "ema"})
    assert (checkpoint(tmp_path, "best.ckpt")["step"], checkpoint(tmp_path)["step"]) == (8, 12)
    assert (result["selected_step"], result["weights"], result["split"]) == (8, "ema", "val")
    assert {(row["val/split"], row["val/images"]) for row in rows(tmp_path) if "val/split" in row} == {("minival", 8)}
    saved = effnet.load(tmp_path).network.classifier.bias
    assert torch.equal(saved, checkpoint(tmp_path, "best.ckpt")["weights"]["ema"]["classifier.bias"])


def test_too_few_images_to_hold_out_are_all_trained_on_and_the_result_says_so(tmp_path, capsys):
    data = write_colours(tmp_path / "data", train=9)
    result = train(data, tmp_path / "run", {"schedule.batch_size": 4, "schedule.epochs": 1})
    assert (result["split"], result["images"]) == ("train", 9)
    assert "training on everything" in capsys.readouterr().err


def test_with_no_data_the_demo_trains_says_so_first_and_is_labelled_everywhere(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result = effnet.train("b1", overrides=TINY | {"schedule.epochs": 2, "schedule.batch_size": 64})
    lines = capsys.readouterr().err.splitlines()
    assert "demo" in lines[0] and "DATA=/path/to/imagenet" in lines[1]
    assert result["demo"] and result["split"] == "held-out" and result["top1"] > 30
    assert all(row["demo"] for row in rows("runs/demo-b1"))
    assert effnet.evaluate("runs/demo-b1")["demo"]


@pytest.mark.parametrize("data", ["", "no/such/folder", "data/imagenet", None])
def test_data_that_is_wrong_is_an_error_and_never_the_demo(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/imagenet").symlink_to("unmounted")
    with pytest.raises(effnet.InputError, match="no file or folder"):
        effnet.train("b0", data=data)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer.name": "adamw", "schedule.name": "cosine", "augment.policy": "randaugment", "augment.erasing": 0.5},
        {"optimizer.name": "sgd", "augment.mixup": 0.2, "augment.cutmix": 1, "ema.decay": 0},
        {"augment.transforms": [{"name": "GaussianBlur", "args": {"p": 1}}]},
        {"model.name": "test_vit", "model.depth": None, "model.width": None},
    ],
)
def test_other_recipes_train_to_other_weights(colours, finished, tmp_path, settings):
    assert train(colours, tmp_path, settings)["skipped_steps"] == 0
    assert rows(tmp_path)[0]["train/loss"] != rows(finished)[0]["train/loss"]


def test_an_unreadable_training_image_is_named_and_counted_until_there_are_too_many(colours, tmp_path, capsys):
    data = shutil.copytree(colours, tmp_path / "data")
    (data / "train/red/0.jpg").write_bytes((data / "train/red/0.jpg").read_bytes()[:700])
    result = train(data, tmp_path / "one")
    assert (result["unreadable_images"], result["unreadable"]) == (1, ["train/red/0.jpg"])
    assert capsys.readouterr().err.count("train/red/0.jpg") == 1
    (data / "train/red/3.jpg").write_bytes(b"")
    with pytest.raises(effnet.InputError, match="2 of the 72 training images"):
        train(data, tmp_path / "two")


def test_an_unreadable_validation_image_is_an_error_before_training(colours, tmp_path):
    data = shutil.copytree(colours, tmp_path / "data")
    (data / "val/blue/2.jpg").write_bytes(b"")
    with pytest.raises(effnet.InputError, match=r"val/blue/2\.jpg"):
        train(data, tmp_path / "run", {"data.minival": 8})
    assert not (tmp_path / "run/metrics.jsonl").exists()


@pytest.mark.filterwarnings("ignore")
def test_ones_own_trainer_trains_and_resumes_to_the_same_weights(colours, finished, tmp_path):
    def fit(epochs, **options):
        module, data = prepare(colours)
        trainer = Trainer(accelerator="cpu", max_epochs=epochs, default_root_dir=tmp_path, enable_progress_bar=False)
        trainer.fit(module, data, **options)
        return module, trainer

    _, first = fit(1)
    module, trainer = fit(10, ckpt_path=first.checkpoint_callback.best_model_path, weights_only=True)
    assert trainer.global_step == module.step == 13
    assert trainer.callback_metrics["val/images"] == 21
    torch.testing.assert_close(module.weights(), checkpoint(finished)["weights"], rtol=0, atol=0)


def test_a_run_follows_a_plain_timm_loop_on_the_same_batches(colours, tmp_path):
    settings = {"model.depth": 1, "model.width": 1, "model.resolution": 64, "model.dropout": 0, "model.drop_path": 0}
    settings |= {
        "augment.policy": "none",
        "schedule.epochs": 2,
        "schedule.warmup_epochs": 0.5,
        "logging.every_steps": 1,
    }
    settings |= {"schedule.decay_every_epochs": 0.4, "batch_norm.momentum": 0.1, "optimizer.weight_decay": 0.01}
    train(colours, tmp_path, settings)
    module, data = prepare(colours, settings)
    network = timm.create_model("tf_efficientnet_b0", num_classes=3)
    network.load_state_dict(module.state.network.state_dict())
    groups = [
        {"params": [p for name, p in network.named_parameters() if ("bn" in name) == is_norm], "weight_decay": decay}
        for is_norm, decay in ((True, 0), (False, 0.01))
    ]
    optimizer, losses = RMSpropTF(groups, alpha=0.9, eps=1e-3, momentum=0.9), []
    for step, task in enumerate(data.order.micro_batches(range(9), Layout(16, 1, 1), 0)):
        batch = data.images[task].as_tensors()
        images = (batch.images / 255 - torch.tensor(IMAGENET_DEFAULT_MEAN)) / torch.tensor(IMAGENET_DEFAULT_STD)
        for group in optimizer.param_groups:
            group["lr"] = 0.001 * (step / 2 if step < 2 else 0.97 ** int(step / 4.5 / 0.4))
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(network(images.permute(0, 3, 1, 2)), batch.labels, label_smoothing=0.1)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert [row["train/loss"] for row in rows(tmp_path)] == pytest.approx(losses, rel=5e-3)
    for name in ("classifier.weight", "bn2.running_var"):
        ours = checkpoint(tmp_path)["weights"]["raw"][name]
        assert (ours - network.state_dict()[name]).norm() < 0.02 * (ours - module.state.ema.state_dict()[name]).norm()
