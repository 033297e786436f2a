import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.trial import TrialState

from effnet.errors import EffnetError, InputError, Stopped
from effnet.studies.board import Board, Storage
from effnet.studies.child import Children
from effnet.training.run.folder import RunFolder

NAMES = [f"trial-{number}" for number in range(12)]


def board_in(folder, names=NAMES):
    return Board(Storage(folder, None), "test", names, lambda name: optuna.samplers.RandomSampler(len(name)))


def work_through(board, run):
    while len(board.settled()) < len(board.names):
        board.run_one(run)


def test_workers_that_share_a_storage_run_each_trial_once(tmp_path):
    ran = []

    def work(worker):
        work_through(board_in(tmp_path), lambda name, _trial: ran.append((name, worker)) or time.sleep(0.05) or 1.0)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert sorted(name for name, _ in ran) == sorted(NAMES)
    assert len({worker for _, worker in ran}) > 1


def test_a_stopped_trial_comes_back_with_what_it_drew(tmp_path):
    drawn = []

    def run(_name, trial):
        drawn.append(trial.suggest_float("x", 0, 1))
        if len(drawn) == 1:
            raise Stopped
        return 1.0

    board_in(tmp_path, ["only"]).run_one(run)
    work_through(Board(Storage(tmp_path, None), "test", ["only"]), run)
    assert drawn == [drawn[0]] * 2


def test_a_trial_whose_folder_a_frozen_worker_holds_is_taken_last(tmp_path):
    def stop(_name, _trial):
        raise Stopped

    board_in(tmp_path, list("abc")).run_one(stop)
    board = Board(Storage(tmp_path, None), "test", list("abc"), is_held=lambda n: RunFolder(tmp_path / n).is_in_use())
    with RunFolder(tmp_path / "a").locked():
        assert [board.run_one(lambda _name, _trial: 1.0) for _ in range(3)] == list("bca")
    assert not RunFolder(tmp_path / "a").is_in_use()


def test_a_failed_trial_spares_the_others_and_is_tried_again_by_the_next_command(tmp_path):
    def run(name, _trial):
        if name == "b":
            raise EffnetError("no room")
        return 1.0

    work_through(board := board_in(tmp_path, list("abc")), run)
    assert {name: trial.user_attrs.get("error") for name, trial in board.settled().items()} == {
        "a": None,
        "b": "no room",
        "c": None,
    }
    again = []
    work_through(board := board_in(tmp_path, list("abc")), lambda name, _trial: again.append(name) or 2.0)
    assert again == ["b"]
    assert {trial.state for trial in board.settled().values()} == {TrialState.COMPLETE}


@pytest.mark.filterwarnings("ignore:Heartbeat of storage")
def test_a_trial_that_was_killed_before_its_first_heartbeat_is_taken_over(tmp_path, monkeypatch):
    monkeypatch.setattr("effnet.studies.board.SILENT_SECONDS", 1)
    board = board_in(tmp_path, ["only"])
    study = optuna.load_study(study_name="test", storage=Storage(tmp_path, None))
    study.enqueue_trial({}, {"name": "only"})
    study.ask()
    deadline = time.monotonic() + 60
    while not board.run_one(lambda _name, _trial: 1.0):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert [trial.state for trial in study.trials] == [TrialState.FAIL, TrialState.COMPLETE]


def test_a_worker_whose_trial_was_given_away_goes_on(tmp_path):
    board, calls = board_in(tmp_path, ["only"]), []

    def run(_name, trial):
        calls.append(trial.number)
        if len(calls) == 1:
            trial.study.tell(trial.number, state=TrialState.FAIL)  # As another worker does after a long silence.
        trial.set_user_attr("result", {})
        return 1.0

    work_through(board, run)
    assert calls == [0, 1]


@pytest.mark.parametrize("name", ["a {b} c", "50% off?", "x#y@z"])
def test_the_storage_is_a_file_in_the_folder_whatever_its_name(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    Storage(folder, None).agreed("test", {"first": 1})
    assert Storage(folder, None).agreed("test", {"second": 2}) == {"first": 1}
    assert list(tmp_path.iterdir()) == [folder]
    assert (folder / "trials.db").stat().st_size


@pytest.mark.parametrize("url", ["nosuchbase://me:secret@/name", "secret"])
def test_a_bad_storage_is_refused_without_showing_its_password(tmp_path, url):
    with pytest.raises(InputError, match="--storage") as refusal:
        Storage(tmp_path, url)
    assert "secret" not in str(refusal.value)


def killed(_ask):
    os.kill(os.getpid(), signal.SIGKILL)


def faulty(ask):
    print("so far so good", flush=True)
    return 1 / ask("zero")


@pytest.mark.parametrize(("work", "cause"), [(killed, "SIGKILL.*memory"), (faulty, "ZeroDivisionError")])
def test_the_death_of_a_trial_reaches_its_worker_as_an_error(tmp_path, work, cause):
    with pytest.raises(EffnetError, match=cause):
        Children(preload=True).run(work, {"zero": 0}.get, tmp_path / "log", {})
    assert ("so far so good" in (tmp_path / "log").read_text()) == (work is faulty)
