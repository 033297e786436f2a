"""What a run gives W&B at its end: tables, pictures if they are allowed, and the model."""

import base64
import io
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import wandb
from PIL import Image

from effnet.reporting.details import Details, Mistake
from effnet.reporting.pages import render
from effnet.reporting.published import METRICS, Published
from effnet.reporting.run_files import RunFiles

MOST_CONFUSIONS = 200


@dataclass(frozen=True)
class Ending:
    files: RunFiles
    result: dict[str, Any]
    published: Published
    details: Details | None
    start: str | None
    """The weights or the run that training began from."""
    with_images: bool
    with_model: bool

    def send(self, run: Any) -> None:
        scores = {key: self.result[key] for key in (*METRICS, "images", "split", "seconds")}
        summary = {f"result/{key}": value for key, value in scores.items()}
        run.summary.update(summary | {f"published/{key}": value for key, value in self.published.scores.items()})
        with _staging_in(self.files.wandb):
            if self.details is not None:
                images = _images(self.details) if self.with_images else {}
                run.log(_tables(self.details) | images, step=self.result["steps"] + 1)
            if self.with_model:
                _log_model(run, self.files, self.start, scores)


def without_folders(reference: str) -> str:
    """The last part of a path on this machine, which says what it is and not where. Other names stay whole."""
    if reference.startswith("hf://"):
        return reference
    return Path(os.path.abspath(reference)).name  # noqa: PTH100 - pathlib keeps ".."


def _tables(details: Details) -> dict[str, Any]:
    columns = ["class", "images", "top1", "precision", "most often taken for"]
    pairs = [list(pair) for pair in details.confusions(MOST_CONFUSIONS)]
    matrix = render("matrix.html", matrix=details.matrix())
    return {
        "result/per_class": wandb.Table(columns=[*columns], data=[list(each) for each in details.by_class()]),
        "result/confusions": wandb.Table(columns=["class", "taken for", "images"], data=pairs),
        "result/confusion_matrix": wandb.Html(matrix, inject=False, data_is_not_path=True),
    }


def _images(details: Details) -> dict[str, Any]:
    """Captions name classes, and never files."""
    samples = [wandb.Image(_decoded(each.image), caption=each.label) for each in details.samples]
    mistakes = [
        wandb.Image(_beside_its_maps(each), caption=f"{each.label} taken for {each.predicted} ({each.probability:.0%})")
        for each in details.mistakes
    ]
    return {key: each for key, each in {"images/augmented": samples, "images/mistakes": mistakes}.items() if each}


def _log_model(run: Any, files: RunFiles, start: str | None, scores: dict[str, Any]) -> None:
    metadata = scores | {"started_from": start and without_folders(start)}
    artifact = wandb.Artifact(f"model-{run.id}", type="model", metadata=metadata)
    # Otherwise W&B keeps two more copies under the home folder, even for a run that is never uploaded.
    artifact.add_file(str(files.model.absolute() / "model.safetensors"), policy="immutable", skip_cache=True)
    config = json.loads((files.model / "config.json").read_bytes())
    config["effnet"]["origin"]["data"]["path"] = None
    with artifact.new_file("config.json", encoding="utf-8") as file:
        json.dump(config, file, indent=2)
    run.log_artifact(artifact)
    if start:
        _link_to(run, start)


def _link_to(run: Any, start: str) -> None:
    """Makes it an input of the run: an earlier run's own model where W&B has that, or else a note of its name."""
    path = Path(start).expanduser()
    marks = [mark for folder in (path, path.parent) for mark in RunFiles(folder).wandb.glob("*.step")]
    if path.exists() and marks and not run.offline:
        with suppress(wandb.Error, ValueError):
            run.use_artifact(f"model-{max(marks, key=os.path.getmtime).stem}:latest")
            return
    name = without_folders(start)
    note = wandb.Artifact("weights-" + re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[:100], type="weights")
    with note.new_file("name.txt", encoding="utf-8") as file:
        file.write(ascii(name)[1:-1])
    # What use_artifact does with a new artifact, but that refuses to run offline, and online waits without limit.
    run._log_artifact(note, is_user_created=True, use_after_commit=True)


@contextmanager
def _staging_in(folder: Path) -> Iterator[None]:
    """Files wait for their upload under the home folder otherwise, and those of offline runs stay there for good."""
    if "WANDB_DATA_DIR" in os.environ:
        yield
        return
    os.environ["WANDB_DATA_DIR"] = str(folder.absolute())
    try:
        yield
    finally:
        os.environ.pop("WANDB_DATA_DIR", None)


def _decoded(jpeg: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(jpeg)))


def _beside_its_maps(mistake: Mistake) -> Image.Image:
    views = [_decoded(each) for each in (mistake.image, mistake.predicted_map, mistake.label_map) if each]
    strip = Image.new("RGB", (len(views) * views[0].width, views[0].height))
    for position, view in enumerate(views):
        strip.paste(view, (position * view.width, 0))
    return strip
