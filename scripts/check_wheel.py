"""Builds the sdist and from it the wheel into dist/, and uses the wheel outside the checkout: make wheel"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE_FOLDERS = {"src", "recipes", "configs", "docs", "scripts", "tests"}
PHOTOS = ROOT / "tests/stored/format-1/shades"


def run(*command: object, folder: Path = ROOT, path: Path | str = "") -> str:
    """`path` comes before the installed packages."""
    env = os.environ | {"PYTHONPATH": str(path), "EFFNET_CACHE": str(folder / "cache")}
    env |= {"HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.args} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


def use(program: Path, folder: Path, path: Path | str = "") -> None:
    """What needs the package's other files, with no download: recipes, studies, configs and templates."""

    def effnet(words: str) -> str:
        return run(program, *words.split(), folder=folder, path=path)

    assert effnet("--version").startswith("effnet ")
    listed = {kind: len(rows) for kind, rows in json.loads(effnet("recipes --json")).items()}
    recipes, studies, configs = (
        len(list((ROOT / name).rglob("*.yaml"))) for name in ("recipes", "recipes/studies", "configs")
    )
    assert listed == {"recipes": recipes - studies, "studies": studies, "configs": configs}, listed
    assert json.loads(effnet("train b0 --epochs 1 --config cpu --json"))["demo"]
    shutil.copytree(PHOTOS, folder / "photos")
    effnet("finetune photos --weights runs/demo-b0 --epochs 1 --config cpu --out runs/on-shades")
    effnet("report runs")
    assert "on-shades" in (folder / "report.html").read_text("utf-8")


def check(scratch: Path) -> None:
    built, installed = scratch / "dist", scratch / "installed"
    run(sys.executable, "-m", "build", "--outdir", built)
    [sdist], [wheel] = built.glob("*.tar.gz"), built.glob("*.whl")
    with tarfile.open(sdist) as archive:
        folders = {name.split("/")[1] for name in archive.getnames() if name.count("/") > 1}
    assert folders == SOURCE_FOLDERS, f"The sdist holds {sorted(folders)}."
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", installed, wheel)
    imported = run(sys.executable, "-c", "import effnet; print(effnet.__file__)", folder=scratch, path=installed)
    assert Path(imported.strip()).is_relative_to(installed), f"{imported} was imported in place of the wheel."
    use(installed / "bin/effnet", scratch, installed)
    shutil.copytree(built, ROOT / "dist", dirs_exist_ok=True)
    print(f"dist/{wheel.name} trains, fine-tunes and reports outside the checkout.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        check(Path(name))
