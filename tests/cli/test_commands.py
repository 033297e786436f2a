import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from effnet.cli.main import main
from effnet.models.store import read_model
from tests.runs import TINY, words

ROOT = Path(__file__).parents[2]


@pytest.fixture
def effnet(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["effnet", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def forwarded(arguments, exported=None):
    """What make would give to effnet, and what it says itself."""
    command, env = ["make", "--dry-run", "--silent", *arguments], {"PATH": "/usr/bin:/bin"} | (exported or {})
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    return shlex.split(done.stdout.splitlines()[-1])[2:], done.stderr


def test_the_version_is_the_projects_and_the_one_to_cite(effnet):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert effnet("--version") == (0, f"effnet {version}\n", "")
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("fine", "finetune"),
        ("train b", "b0 b1 b2 b3 b4 b5 b6 b7"),
        ("train transfer/ci", "transfer/cifar10 transfer/cifar100"),
        ("finetune ci", "cifar10 cifar100"),
        ("study t", "table-3 table-7"),
        ("study table-7 --data fl", "flowers102"),
        ("finetune cars --config s", "slurm"),
    ],
)
def test_the_shell_completes_names_without_importing_torch(typed, offered):
    env = {"_EFFNET_COMPLETE": "complete_bash", "COMP_WORDS": f"effnet {typed}", "COMP_CWORD": str(len(typed.split()))}
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "effnet"], env=env, capture_output=True, text=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert done.stdout.split() == offered.split() and imported & {"typer", "torch"} == {"typer"}


def test_help_imports_nothing_heavy():
    code = "import sys, effnet.cli.main; print(sorted({'torch', 'numpy', 'pydantic'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("typed", "code", "said"),
    [
        ("show b3", 0, "12,233,232 parameters"),
        ("train b0 --data no/where", 2, "There is no file or folder 'no/where'"),
        ("train imagenet-fast", 2, "Name one, such as imagenet-fast/b0"),
        ("finetune cars --data no/where", 2, "There is no file or folder 'no/where'"),
        ("study table-7", 2, "Give the data with --data"),
        ("study table-7 begun", 2, "give data with --data"),
        ("study empty.yaml --data begun", 2, "empty.yaml has no series"),
        ("study pixels.yaml --data begun", 2, "give a factor such as 1.3, not pixels"),
        ("search architecture --data no/where", 2, "There is no file or folder 'no/where'"),
        ("search coefficients --data begun --base vgg", 2, "A base is one of"),
        ("report begun", 2, "begun is an unfinished search or study"),
        ("scale begun --phi 1", 2, "begun is an unfinished search or study"),
        ("scale b0 --phi 1 --coefficients begun", 2, "begun is an unfinished search or study"),
    ],
)
def test_mistakes_and_arithmetic_do_not_wait_for_torch(tmp_path, typed, code, said):
    (tmp_path / "begun").mkdir()
    (tmp_path / "begun" / "trials.db").touch()
    (tmp_path / "empty.yaml").write_text('format_version: "1"\ntitle:\n')
    (tmp_path / "pixels.yaml").write_text("series: [{name: Side, resolution: [224, 300]}]")
    command = [sys.executable, "-X", "importtime", "-m", "effnet", *typed.split()]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == code and said in done.stdout and not re.search(r"\| +torch\n", done.stdout)


def test_train_prints_one_json_value_and_plain_progress_lines(effnet, colours, tmp_path):
    code, out, err = effnet(*words(colours, tmp_path), "--seed", 3, "--json")
    assert code == 0
    assert json.loads(out) == json.loads((tmp_path / "result.json").read_text())
    assert json.loads(out)["seed"] == 3
    assert re.search(r"epoch 2/3, step 9/13: loss .* img/s, \d+% data wait, 0:00:\d\d left", err)
    assert "\r" not in err and "\x1b" not in err


def test_a_terminal_gets_a_bar(effnet, colours, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr("effnet.training.run.progress.SECONDS_BETWEEN_REDRAWS", 0)
    assert re.search(r"step 6/13 .*━.* img/s, \d+% data wait", effnet(*words(colours, tmp_path))[2])


def test_finetune_takes_a_folder_and_weights(effnet, colours, pretrained, tmp_path):
    here = [f"{key}={value}" for key, value in TINY.items() if key.startswith(("machine.", "logging."))]
    code, out, _ = effnet("finetune", colours, "--weights", pretrained, "--epochs", 1, "--out", tmp_path, *here)
    assert code == 0 and "on 21 images (split: val)" in out


def test_show_and_recipes_print_what_they_promise(effnet, finished):
    shown = json.loads(effnet("show", "b3", "--json")[1])
    assert [shown[key] for key in ("params", "depth", "width", "resolution")] == [12_233_232, 1.4, 1.2, 300]
    assert "MBConv6 5x5" in effnet("show", "l2")[1]
    assert json.loads(effnet("show", finished, "--json")[1])["width"] == 0.25
    listed = effnet("recipes")[1]
    assert re.search(r"imagenet/b3 .* 81\.6 +not run", listed)
    assert re.search(r"transfer/flowers102 .* - +b0 [\d.]+\* \(cpu, \d+ epochs, unofficial copy\)", listed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train", "Name a recipe"),
        ("train b9", "Did you mean"),
        ("train b0 --data nowhere", "no file or folder"),
        ("train b0 --epochs -1", "schedule.epochs"),
        ("train b0 --epochs 2 schedule.epochs=3", "given twice"),
        ("train b0 optimiser.lr=1", "Did you mean 'optimizer.lr'"),
        ("train b0 --config 9gpu", "Did you mean"),
        ("train b0 --config 32gpu machine.accelerator=cpu machine.devices=1", "for 4 machines"),
        ("train --from nowhere", "--from needs a run folder"),
        ("finetune", "Missing argument"),
        ("show b0 --width 0", "model.width"),
        ("benchmark b0 --cases steps", "Did you mean 'step'"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(effnet, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    code, out, err = effnet(*arguments.split())
    assert (code, out) == (2, "") and message in err


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["train"], ["train", "b0"]),
        (["train", "VARIANT=b3", "DATA=it's $HOME; x"], ["train", "b3", "--data", "it's $HOME; x"]),
        (["train", "DATA=", "ARGS=--epochs 9"], ["train", "b0", "--data", "", "--epochs", "9"]),
        (["finetune", "DATASET=my photos", "CONFIG=cpu"], ["finetune", "my photos", "--config", "cpu"]),
        (["finetune", "DATASET=cars", "VARIANT=b3"], ["finetune", "cars", "--variant", "b3"]),
        (["bench", "VARIANT=b3"], ["benchmark", "b3"]),
    ],
)
def test_make_forwards_its_variables_as_text(arguments, expected):
    assert forwarded(arguments) == (expected, "")


@pytest.mark.parametrize("name", ["DATA", "CONFIG", "VARIANT", "ARGS"])
def test_make_ignores_the_shells_variables_and_says_so(name):
    arguments, said = forwarded(["train"], {name: "/scratch"})
    assert arguments == ["train", "b0"] and said.count(f"Ignoring the environment's {name}.") == 1
    assert forwarded(["train", f"{name}=b3"], {name: "/scratch"}) == forwarded(["train", f"{name}=b3"])


def test_the_transfer_guide_leads_from_photos_to_an_onnx_file(effnet, colours, pretrained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("effnet.models.initial.load_weights", lambda name: read_model(pretrained))
    monkeypatch.setattr("effnet.models.initial._require_same_body", lambda *_: None)
    shutil.copytree(colours / "train", "my_photos")
    shutil.copy(colours / "val/red/0.jpg", "new_photo.jpg")
    guide = re.search(r"```sh\n(.*?)```", (ROOT / "docs/transfer.md").read_text(), re.DOTALL)[1]
    endings = [effnet(*shlex.split(line, comments=True)[1:]) for line in guide.splitlines()]
    assert [code for code, _, _ in endings] == [0] * 6
    assert re.search(r"new_photo\.jpg\s+[\d.]+% +red", endings[3][1]) and Path("model.onnx").stat().st_size > 100_000
