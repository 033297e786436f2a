from itertools import product

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.trial import TrialState

import effnet
from effnet.config.load import load_recipe
from effnet.models.cost import total_cost
from effnet.scaling import B0
from effnet.studies import architecture
from effnet.studies.architecture import search_architecture
from effnet.studies.architecture_findings import front
from effnet.studies.reward import Target
from effnet.studies.space import CHOICES, network_of
from tests.runs import rows
from tests.studies.experiments import request, results


def stored(out, part):
    return optuna.load_study(study_name=f"trials/{part}", storage=f"sqlite:///{out}/trials.db").trials


def test_the_space_contains_b0():
    found = set()
    for values in product(*CHOICES.values()):
        choices = {
            f"{stage}.{name}": value for stage in range(1, 8) for name, value in zip(CHOICES, values, strict=True)
        }
        found |= set(network_of(choices).spec.stages)
    assert set(B0.stages) <= found


def test_the_reward_is_the_papers():
    assert Target().reward(77, 400e6) == 77
    assert Target().reward(80, 800e6) == pytest.approx(76.21, abs=0.01)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), unique=True))
def test_the_front_is_the_points_that_no_other_beats(points):
    unbeaten = [p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)]
    assert front({str(point): point for point in points}) == list(map(str, sorted(unbeaten)))


class PruneAllButTheFirst(optuna.pruners.BasePruner):
    def __init__(self, n_startup_trials):
        pass

    def prune(self, study, trial):
        return trial.number > 0


def test_a_search_prunes_reruns_its_winners_and_writes_the_best(colours, tmp_path, monkeypatch):
    monkeypatch.setattr(architecture, "MedianPruner", PruneAllButTheFirst)
    found = search_architecture(request(colours, out := tmp_path / "search", seeds=1), Target(), 2, compare=True)
    runs = results(out)
    assert set(runs) == {"tpe-0000", "random-0000", "b0-seed0", "tpe-0000-seed0", "random-0000-seed0"}
    assert runs["tpe-0000"]["seed"] != runs["tpe-0000-seed0"]["seed"]
    complete, pruned = stored(out, found["winner"].partition("-")[0])
    assert (pruned.state, pruned.last_step) == (TrialState.PRUNED, 2)
    best = load_recipe(found["best"]).model.variant
    assert best == network_of(complete.params)
    macs = total_cost(best.spec, 224, 3).macs
    assert complete.value == pytest.approx(runs[found["winner"]]["top1"] * (macs / 400e6) ** -0.07)

    # Looking at a run along the way must not change it.
    trial = out / "trials" / found["winner"]
    effnet.train(
        trial / "recipe.yaml", out=tmp_path / "again", overrides={"machine.threads": 1, "logging.wandb": "disabled"}
    )
    assert rows(tmp_path / "again") == rows(trial)


def test_latency_takes_the_place_of_multiply_adds(colours, tmp_path):
    search_architecture(request(colours, tmp_path, seeds=1), Target(0.02, is_latency=True), 1, compare=False)
    [trial] = stored(tmp_path, "tpe")
    seconds = trial.user_attrs["cost"]
    assert 0 < seconds < 1000  # Not a count of multiply-adds.
    assert trial.value == pytest.approx(results(tmp_path)["tpe-0000"]["top1"] * (seconds / 0.02) ** -0.07)
