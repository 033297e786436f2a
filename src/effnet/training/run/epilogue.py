"""What follows result.json: the details and the page. The run is finished by then, and nothing here can fail it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from effnet.data.datamodule import ImageDataModule
from effnet.data.order import MicroBatch
from effnet.data.wording import printable
from effnet.files import write_text
from effnet.machine.console import say
from effnet.models.card import Classifier
from effnet.models.load import network_with
from effnet.reporting.details import Details
from effnet.training.module import EfficientNetModule
from effnet.training.run.folder import RunFolder
from effnet.training.run.result import Conclusion


def make_details(
    end: Conclusion, module: EfficientNetModule, data: ImageDataModule, device: torch.device, *, with_pictures: bool
) -> Details | None:
    """As much as can be made: the counts outlive a failure in the pictures."""
    details = None
    with _never_failing("gather the results by class and their pictures"):
        from effnet.reporting import pictures

        assert end.scoring is not None
        split, last_step = data.roles.reported.split, module.clock.total_steps - 1
        details = pictures.tally(module.card, split, end.scoring)
        if with_pictures and last_step >= 0:
            positions = np.arange(min(pictures.SAMPLES, module.clock.images))
            batch = data.images[MicroBatch(last_step, 0, data.order.rows_at(positions), positions, len(positions))]
            stage = module.progression.at(last_step)
            details.samples = pictures.augmented_samples(batch, stage.pre, stage.augment, details.classes)
        if with_pictures:
            model = Classifier(network_with(module.card, end.weights, "the run"), module.card).on(device)
            details.mistakes = pictures.worst_mistakes(model, split, end.scoring, details.classes)
    return details


def write_page(folder: RunFolder, details: Details | None) -> None:
    with _never_failing(f"write {folder.report}"):
        from effnet.reporting.report import is_foreign, write_report

        if details is not None:
            write_text(folder.details, details.model_dump_json())
        if is_foreign(folder.report):
            raise FileExistsError("it exists, and effnet did not write it")
        write_report([folder.path], folder.report)
        say(f"Report:   {printable(str(folder.report))}")


@contextmanager
def _never_failing(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        say(printable(f"Could not {what}. The model and the result are saved. ({type(error).__name__}: {error})"))
