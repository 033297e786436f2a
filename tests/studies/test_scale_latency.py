import pytest

from effnet.errors import InputError
from effnet.models.cost import total_cost
from effnet.studies.latency_budget import Stopwatch
from effnet.studies.scale import scale


@pytest.fixture
def timed(monkeypatch, tmp_path):
    """The MACs of each network timed on a machine that takes 1 ms and 50 ms a GMAC, and stalls on every third try."""
    tries = []

    def measure(_watch, variant):
        tries.append(total_cost(variant.spec, variant.resolution, 1000).macs)
        return (0.001 + tries[-1] * 50e-12) * (5 if len(tries) % 3 == 1 else 1)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Stopwatch, "_measure", measure)
    return tries


@pytest.mark.parametrize("seconds", [0.003, 0.021, 0.05, 0.4])
def test_few_noisy_timings_find_nearly_the_largest_network(timed, seconds):
    result = scale("b0", latency=seconds)
    assert result["binding"] == ["latency"] and result["latency"] <= seconds and result["macs"] in timed
    assert result["macs"] >= scale("b0", macs=int((seconds - 0.001) / 50e-12))["macs"] / 1.05
    assert len(timed) <= 16 and max(timed) <= max(timed[0], 4 * result["macs"])


def test_nothing_beyond_another_budget_is_timed(timed):
    result = scale("b0", latency="1s", macs="100M")
    assert result["binding"] == ["macs"] and timed == [result["macs"]]


def test_nothing_too_large_for_the_machine_is_built(timed, monkeypatch):
    monkeypatch.setattr("effnet.machine.device.free_memory", lambda device, ranks: 2**30)
    result = scale("b0", latency="1e6 s")
    assert result["binding"] == ["room_to_time"] and 4 * result["params"] < 2**30


def test_an_impossible_latency_names_the_smallest_networks(timed):
    with pytest.raises(InputError, match=r"8 px, and takes 1\.0\d* ms"):
        scale("b0", latency="0.5ms")


def test_a_real_network_is_timed(tmp_path):
    result = scale("mobilenetv1", latency="60s", macs="2M", config="cpu", out=tmp_path / "quick.yaml")
    assert 0 < result["latency"] == result["budgets"]["latency"]["cost"] and result["device"].startswith("cpu")
