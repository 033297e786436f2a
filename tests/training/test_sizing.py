import pytest
import torch

from effnet.config.load import load_recipe
from effnet.config.machine import Machine
from effnet.errors import InputError
from effnet.machine.device import default_threads, precision_name
from effnet.models.initial import named_card, training_network
from effnet.models.memory import Footprint, footprint
from effnet.training.sizing import Room, choose_sizing

GIB = 2**30
SMALL = Footprint(params=1000, activations=1000, largest=100, passing=3800)


def gpus(count, gib):
    return Room("cuda", torch.bfloat16, count, int(gib * GIB))


@pytest.mark.parametrize(
    ("variant", "checkpointing"), [("b0", False), ("b3", False), ("b4", False), ("b6", True), ("b7", True)]
)
def test_variants_start_on_a_16_gb_card_with_a_sound_batch(variant, checkpointing):
    recipe = load_recipe(variant)
    card = named_card(recipe, tuple(map(str, range(1000))))
    with torch.device("meta"):
        size = footprint(training_network(card, recipe), card.preprocessing.resolution)
    sizing = choose_sizing(recipe, Machine(), size, gpus(1, 14.5))
    layout = sizing.layout
    assert (sizing.checkpointing, sizing.norm_mode) == (checkpointing, "local")
    assert layout.device_batch >= 16 and layout.device_batch * layout.accumulation == 2048


@pytest.mark.parametrize(
    ("batch", "devices", "weights", "expected"),
    [
        (2048, 8, None, ("local", 256)),
        (2048, 64, None, ("local", 32)),
        (256, 64, None, ("sync", 256)),
        (256, 64, "b0", ("sync", 256)),
        (8, 2, "b0", ("frozen", 0)),
        (8, 2, None, ("sync", 8)),
        (4, 1, None, ("local", 4)),
    ],
)
def test_small_batches_synchronise_or_freeze_but_never_freeze_from_scratch(batch, devices, weights, expected):
    recipe = load_recipe("b0", {"schedule.batch_size": batch, "model.weights": weights})
    sizing = choose_sizing(recipe, Machine(), SMALL, gpus(devices, 80))
    assert (sizing.norm_mode, sizing.norm_batch) == expected


def test_a_resumed_run_keeps_its_batch_norm_batch_where_it_fits():
    recipe = load_recipe("b0")
    earlier = choose_sizing(recipe, Machine(), SMALL, gpus(32, 80)).record()
    assert choose_sizing(recipe, Machine(), SMALL, gpus(4, 80), earlier).norm_batch == 64
    assert choose_sizing(recipe, Machine(), SMALL, gpus(64, 80), earlier).norm_batch == 32


def test_a_synchronised_run_resumed_on_one_gpu_normalises_as_many_images_together():
    recipe = load_recipe("b0", {"schedule.batch_size": 64, "model.weights": "b0"})
    earlier = choose_sizing(recipe, Machine(), SMALL, gpus(8, 80)).record()
    resumed = choose_sizing(recipe, Machine(), SMALL, gpus(1, 80), earlier)
    assert (earlier["batch_norm_mode"], resumed.norm_mode, resumed.norm_batch) == ("sync", "local", 64)


def test_a_network_that_cannot_fit_is_refused_before_training():
    with pytest.raises(InputError, match="--resolution"):
        choose_sizing(load_recipe("b0"), Machine(), Footprint(10**9, 10**9, 10**8, 4 * 10**9), gpus(1, 8))


@pytest.mark.parametrize(
    ("device", "has_bf16", "name"), [("cpu", True, "fp32"), ("cuda", True, "bf16"), ("cuda", False, "fp16")]
)
def test_precision_is_the_fastest_that_the_device_really_has(monkeypatch, device, has_bf16, name):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: has_bf16 or including_emulation
    )
    assert precision_name(Machine(), torch.device(device)) == name


def test_ranks_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("effnet.machine.device.cores", lambda: 16)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    assert [default_threads(ranks) for ranks in (1, 4, 32)] == [8, 4, 1]
