import pickle
import random
import re
import shutil
import signal
from functools import partial
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist

import effnet
from effnet.config.machine import Machine
from effnet.data.train_images import TrainImages
from effnet.machine import ranks
from effnet.machine.launch import in_processes
from effnet.models import store
from effnet.training.run.folder import RunFolder
from tests.runs import after_batches, assert_same_run, checkpoint, rows, train, train_until, write_colours

SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1]
IN_FOURS = {"batch_norm.batch": 4}


def stop_twenty_times(data, folder):
    """Returns each stop's step and whether validation was under way. Steps take two passes, validation several."""
    size, chance = ranks.size(), random.Random(5)
    settings = {"schedule.epochs": 9, "machine.device_batch": 8 // size, "data.minival": 24}
    train(data, folder / "unbroken", settings)
    stops = []
    for _ in range(20):
        number, rank, workers = chance.choice(SIGNALS), chance.randrange(size), chance.choice([0, 0, 0, 1, 2])
        own = number if rank == ranks.rank() else None
        train_until(chance.randint(1, 6), data, folder / "broken", settings | {"machine.workers": workers}, own)
        saved = checkpoint(folder / "broken")
        stops.append(
            (saved["step"], saved["step"] % 3 == 0 and saved["step"] > max(0, saved["ledger"]["validated_step"]))
        )
    train(data, folder / "broken", settings)
    return stops


def on_rank(work):
    with ranks.joined(Machine(accelerator="cpu", threads=1)):
        return work()


@pytest.mark.parametrize("size", [1, 2])
def test_a_run_stopped_at_twenty_random_points_ends_as_an_unbroken_one_to_the_bit(colours, tmp_path, size):
    work = partial(stop_twenty_times, colours, tmp_path)
    stops = work() if size == 1 else in_processes(size, partial(on_rank, work))
    assert len({step for step, _ in stops}) >= 8 and sum(validating for _, validating in stops) >= 3
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def recording_order(work):
    """The rows that this process trains on, by step."""
    seen, original = {}, TrainImages.__getitem__

    def note(images, task):
        seen.setdefault(task.step, []).extend(task.rows[: task.counted].tolist())
        return original(images, task)

    with patch.object(TrainImages, "__getitem__", note):
        return work(), seen


def resume_and_count(data, out):
    with patch.object(dist, "all_reduce", wraps=dist.all_reduce) as added, patch.object(dist, "broadcast") as sent:
        result, seen = recording_order(partial(train, data, out, IN_FOURS))
    # G for a gradient, and a dot for the small ones by which Lightning logs a validation.
    reductions = "".join("G" if call.args[0].numel() > 1000 else "." for call in added.call_args_list)
    return result, ranks.gather(seen), reductions, sent.call_count


def test_two_ranks_resume_one_ranks_run_in_the_same_order_with_one_reduction_a_step(tmp_path):
    data, settings = write_colours(tmp_path / "data", train=72, val=101), IN_FOURS
    _, unbroken = recording_order(partial(train, data, tmp_path / "one", settings))
    train_until(10, data, tmp_path / "two", settings)
    work = partial(on_rank, partial(resume_and_count, data, tmp_path / "two"))
    result, (first, second), reductions, broadcasts = in_processes(2, work)
    assert {step: first[step] + second[step] for step in first} == {step: unbroken[step] for step in range(2, 13)}
    assert (result["ranks"], result["batch_norm_batch"], result["images"]) == (2, 4, 101)
    assert [row["val/images"] for row in rows(tmp_path / "two") if "val/images" in row] == [101] * 3
    assert [row["step"] for row in rows(tmp_path / "two")] == [row["step"] for row in rows(tmp_path / "one")]
    assert effnet.evaluate(tmp_path / "two")["top1"] == result["top1"]
    assert (re.findall("G+", reductions), broadcasts) == (["GG", "GGGGG", "GGGG"], 0)


def train_on_own_copy(copies, out):
    return train(copies[ranks.rank()], out)


def test_ranks_with_other_data_refuse_to_train_together(colours, tmp_path):
    other = write_colours(tmp_path / "other", train=69, val=21)
    with pytest.raises(effnet.InputError, match=r"Rank 1 has .* other data"):
        in_processes(2, partial(on_rank, partial(train_on_own_copy, [colours, other], tmp_path / "run")))


def test_a_checkpoint_is_no_larger_on_its_way_to_other_ranks_than_on_disk(finished):
    assert len(pickle.dumps(checkpoint(finished))) < 1.2 * (finished / "last.ckpt").stat().st_size


def test_another_timm_models_own_dropout_repeats_on_resume(colours, tmp_path):
    settings = {"model.name": "test_resnet", "model.depth": None, "model.width": None, "model.dropout": 0.5}
    train(colours, tmp_path / "unbroken", settings)
    train_until(3, colours, tmp_path / "broken", settings)
    train(colours, tmp_path / "broken", settings)
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def test_the_clock_saves_between_epochs_and_a_crash_loses_only_the_steps_since(colours, finished, tmp_path):
    def crash():
        raise KeyError

    with after_batches(8, crash), pytest.raises(KeyError):
        train(colours, tmp_path, {"checkpoint.every_minutes": 1e-9})
    assert checkpoint(tmp_path)["step"] == 5
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 7, "tr')
    train(colours, tmp_path)
    assert_same_run(tmp_path, finished)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_changed_recipe_or_data_set_is_named_and_overwrites_nothing(colours, finished, tmp_path):
    stopped, data = tmp_path / "stopped", shutil.copytree(colours, tmp_path / "other disk")
    train_until(2, colours, stopped)
    (data / "train/red/0.jpg").rename(data / "train/blue/0.jpg")
    for out in stopped, finished:
        before = snapshot(out)
        with pytest.raises(effnet.InputError, match=r"(?s)optimizer\.lr: 0\.016 -> 0\.5.*--out.*--from"):
            train(colours, out, {"optimizer.lr": 0.5})
        with pytest.raises(effnet.InputError, match="relabelled"):
            train(data, out)
        assert snapshot(out) == before
    (data / "train/blue/0.jpg").rename(data / "train/red/0.jpg")
    train(data, stopped)
    assert_same_run(stopped, finished)


def test_a_resumed_run_keeps_what_was_adapted_though_the_rules_have_changed(colours, finished, tmp_path):
    train_until(2, colours, tmp_path)
    with patch("effnet.training.adapt.scratch.FEWEST_WARMUP_STEPS", 1):
        train(colours, tmp_path)
    assert_same_run(tmp_path, finished)


def test_a_finished_run_is_not_trained_again(colours, finished):
    before = snapshot(finished)
    assert train(colours, finished)["steps"] == 13
    assert snapshot(finished) == before


def test_from_continues_in_a_new_folder_with_the_sources_settings_and_state(colours, finished, tmp_path):
    before, machine = snapshot(finished), {"logging.wandb": "disabled", "machine.accelerator": "cpu"}
    result = effnet.train(from_run=finished, out=tmp_path, epochs=5, overrides=machine | {"optimizer.lr": 1e-12})
    assert snapshot(finished) == before
    assert (result["steps"], result["continued_from"], rows(tmp_path)[0]["step"]) == (22, str(finished), 18)
    source, continued = checkpoint(finished), checkpoint(tmp_path)
    assert continued["optimizer"]["tallies"]["updates"] == 22
    stems = [each["weights"]["raw"]["conv_stem.weight"] for each in (source, continued)]
    torch.testing.assert_close(*stems, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("settings", "message"), [({}, "give more than 3"), ({"schedule.epochs": 5, "model.width": 1}, "model.weights=")]
)
def test_from_refuses_what_it_cannot_continue(colours, finished, tmp_path, settings, message):
    with pytest.raises(effnet.InputError, match=message):
        train(colours, tmp_path, settings, from_run=finished)
    with pytest.raises(effnet.InputError, match="new folder"):
        train(colours, finished, settings, from_run=finished)


def test_from_reads_the_sources_tensors_once_and_needs_a_name_for_its_folder(colours, finished, tmp_path):
    with patch.object(store, "read_tensor_file", wraps=store.read_tensor_file) as read:
        train(colours, tmp_path, {"schedule.epochs": 4}, from_run=finished)
    assert [call.args[0] for call in read.call_args_list].count(finished / "last.ckpt") == 1
    with pytest.raises(effnet.InputError, match="--out is empty"):
        train(colours, " ", {"schedule.epochs": 4}, from_run=finished)


def test_two_runs_cannot_share_a_folder(colours, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(effnet.InputError, match="Another process"):
        train(colours, tmp_path)


@pytest.mark.parametrize("name", ["recipe.yaml", "model/notes.txt", "best.ckpt", "last.ckpt", "result.json"])
def test_a_folder_of_other_files_is_not_written_over(colours, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(effnet.InputError, match="--out"):
        train(colours, tmp_path)
    assert snapshot(tmp_path) == {tmp_path / name: b"mine"}
