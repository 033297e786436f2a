"""The five W&B workspaces: which runs each shows, and its panels."""

from typing import Any

import wandb_workspaces.reports.v2 as wr
import wandb_workspaces.workspaces as ws
from wandb_workspaces.expr import And

Sections = dict[str, list[Any]]

GPUS_OF_A_MACHINE = 8
_NOT_TRIALS = ws.Tags().notin(["trial"])


def workspaces(entity: str, project: str) -> list[ws.Workspace]:
    def workspace(name: str, filters: list[Any], sections: Sections, most_runs: int = 10) -> ws.Workspace:
        return ws.Workspace(
            entity=entity,
            project=project,
            name=name,
            sections=[ws.Section(name=title, panels=panels, is_open=True) for title, panels in sections.items()],
            settings=ws.WorkspaceSettings(max_runs=most_runs),
            runset_settings=ws.RunsetSettings(filters=And(*filters) if filters else ""),
        )

    imagenet: Sections = {
        "On course?": [_accuracy("Top-1", "top1"), _accuracy("Top-5", "top5"), _loss(), *_pace()],
        "Optimisation": _optimisation(),
        "Result": _result(),
    }
    transfer: Sections = {
        "Accuracy": [
            _accuracy("Top-1", "top1"),
            _accuracy("Mean per class", "mean_per_class"),
            _loss(),
            wr.BarPlot(title="Result: top-1", metrics=["result/top1", "published/top1"]),
            wr.BarPlot(title="Result: mean per class", metrics=["result/mean_per_class", "published/mean_per_class"]),
        ],
        "Result": _result(),
        "Optimisation": _optimisation(),
    }
    scaling: Sections = {
        "Accuracy against cost": _against_cost(),
        "Accuracy against each dimension": [
            _scatter(f"Top-1 against {name}", f"model/{name}") for name in ("depth", "width", "resolution")
        ],
    }
    search: Sections = {
        "Trials": [*_against_cost(), _coordinates(), wr.RunComparer(diff_only="split")],
        "Training": [_line("Top-1", "epoch", "val/top1"), _loss()],
    }
    throughput: Sections = {
        "Are the GPUs busy?": [
            *_pace(),
            _line("GPU use, %", "RelativeTime(Process)", *(f"system/gpu.{n}.gpu" for n in range(GPUS_OF_A_MACHINE))),
            _line("Memory of the first device, GiB", "step", "time/memory_gib"),
            _line("Training resolution", "step", "train/resolution"),
        ],
        "Across runs": [_scatter("Images a second against multiply-adds", "model/macs", "time/images_per_second")],
    }
    return [
        workspace("ImageNet training", [ws.Tags().isin(["scratch"]), _NOT_TRIALS], imagenet),
        workspace("Transfer", [ws.Tags().isin(["transfer"]), _NOT_TRIALS], transfer),
        workspace("Scaling", [ws.Tags().notin(["demo"])], scaling, most_runs=100),
        workspace("Search", [ws.Tags().isin(["trial"])], search, most_runs=100),
        workspace("Throughput", [], throughput),
    ]


def _line(title: str, x: str, *keys: str) -> wr.LinePlot:
    return wr.LinePlot(title=title, x=x, y=list(keys))


def _scatter(title: str, x: str, y: str = "result/top1") -> wr.ScatterPlot:
    return wr.ScatterPlot(title=title, x=wr.SummaryMetric(x), y=wr.SummaryMetric(y), log_x=True)


def _accuracy(name: str, metric: str) -> wr.LinePlot:
    keys = f"val/{metric}", f"val/ema_{metric}", f"published/{metric}"
    return _line(f"{name}: raw, averaged and published", "epoch", *keys)


def _loss() -> wr.LinePlot:
    return _line("Training loss", "epoch", "train/loss")


def _pace() -> list[wr.LinePlot]:
    return [
        _line("Images a second", "step", "time/images_per_second"),
        _line("Share of time waiting for data", "step", "time/data_wait"),
        _line("Hours left", "step", "time/hours_left"),
    ]


def _optimisation() -> list[wr.LinePlot]:
    titles = {"lr": "Learning rate", "grad_norm": "Gradient norm", "skipped_steps": "Steps skipped as not finite"}
    return [_line(title, "step", f"train/{key}") for key, title in titles.items()]


def _result() -> list[Any]:
    media = {
        "result/confusion_matrix": "Confusion matrix",
        "images/mistakes": "Worst mistakes (with logging.upload_images)",
        "images/augmented": "Augmented samples (with logging.upload_images)",
    }
    return [
        *(wr.WeavePanelSummaryTable(table_name=key) for key in ("result/per_class", "result/confusions")),
        *(wr.MediaBrowser(title=title, media_keys=[key]) for key, title in media.items()),
    ]


def _against_cost() -> list[wr.ScatterPlot]:
    return [
        _scatter("Top-1 against FLOPs (multiply-adds)", "model/macs"),
        _scatter("Top-1 against parameters", "model/params"),
        _scatter("Top-1 against seconds of training", "result/seconds"),
    ]


def _coordinates() -> wr.ParallelCoordinatesPlot:
    metrics: list[Any] = [wr.Config("optimizer.lr")]
    metrics += map(wr.SummaryMetric, ("model/depth", "model/width", "model/resolution", "model/macs", "result/top1"))
    columns = [wr.ParallelCoordinatesPlotColumn(metric=metric) for metric in metrics]
    return wr.ParallelCoordinatesPlot(title="From settings to top-1", columns=columns)
