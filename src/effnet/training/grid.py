"""A grid over learning rate and weight decay: one run a point, chosen on validation data, then the real run."""

import time
from dataclasses import replace
from itertools import product
from typing import Any

from effnet.config.layers import changed
from effnet.config.load import load_recipe
from effnet.data.roles import set_result_aside
from effnet.errors import Diverged, EffnetError, InputError
from effnet.files import write_json
from effnet.machine.console import say
from effnet.machine.placement import Placement, announced_placement, is_first_rank
from effnet.training.job import Job
from effnet.training.plan import open_training_data
from effnet.training.run.folder import RUN_FORMAT, FolderInUse, RunFolder
from effnet.training.train import train_on_rank

SECONDS_BETWEEN_LOOKS = 5
_TUNING = {"data.tuning": True}
_NO_GRID = {"grid.lr": (), "grid.decay_times_lr": ()}

Point = tuple[float, float]


def search_and_train(job: Job) -> dict[str, Any]:
    """Each rank takes whichever point no other has locked, alone. Then all train the chosen one together."""
    folder, grid = RunFolder(job.out), job.recipe.grid
    if (folder.result.exists() or folder.last.exists()) and not (job.out / "grid").is_dir():
        raise InputError(f"{job.out} holds a run that had no grid. Give this one a folder of its own with --out.")
    tuning = load_recipe(job.recipe, _TUNING).data
    if set_result_aside(open_training_data(tuning), tuning)[1].name == "train":
        raise InputError("The grid needs images to choose on, and the classes are too small to hold any out.")
    points = list(product(grid.lr, grid.decay_times_lr or (0.0,)))
    say(f"Grid:     {len(points)} runs scored on validation data, then one on images that they never saw")
    scores = _score_all(job, points)
    finite = {point: score for point in points if (score := scores[point]) is not None}
    if not finite:
        raise EffnetError("Every run of the grid diverged. Lower the rates in grid.lr, and choose another --out.")
    best = max(finite, key=finite.__getitem__)
    if is_first_rank():
        rows = [{"lr": lr, "decay_times_lr": decay, "score": scores[lr, decay]} for lr, decay in points]
        with folder.writing():
            write_json(job.out / "grid" / "scores.json", {"format_version": RUN_FORMAT, "points": rows})
    say(f"Grid:     chose learning rate {best[0]:g} and decay {best[1]:g} / rate, which scored {finite[best]:.2f}")
    return train_on_rank(replace(job, recipe=load_recipe(job.recipe, _settings(best))))


def _score_all(job: Job, points: list[Point]) -> dict[Point, float | None]:
    place = announced_placement() or Placement()
    first = place.rank * len(points) // place.size
    scores: dict[Point, float | None] = {}
    while pending := [point for point in points[first:] + points[:first] if point not in scores]:
        for point in pending:
            try:
                scores[point] = _score(job, point)
            except FolderInUse:
                time.sleep(SECONDS_BETWEEN_LOOKS / len(pending))
    return scores


def _score(job: Job, point: Point) -> float | None:
    """None if the run diverged, as the highest rates often do."""
    folder = RunFolder(job.out / "grid" / f"lr{point[0]:g}-decay{point[1]:g}")
    marker = folder.path / "diverged.json"
    if marker.exists():
        return None
    recipe = load_recipe(job.recipe, _settings(point) | _TUNING)
    config = changed(job.config, {"logging.report": False})
    try:
        result = train_on_rank(replace(job, recipe=recipe, config=config, out=folder.path), alone=True)
    except Diverged as error:
        say(f"{folder.path} diverged, and is left out.")
        write_json(marker, {"format_version": RUN_FORMAT, "error": str(error)})
        return None
    folder.discard_weights()
    return float(result[result["metric"]])


def _settings(point: Point) -> dict[str, Any]:
    lr, decay_times_lr = point
    return {"optimizer.lr": lr, "optimizer.weight_decay": decay_times_lr / lr, **_NO_GRID}
