"""A recipe says what to train. Nothing in it depends on the machine."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from effnet.config.augment import Augment
from effnet.config.base import Probability, Rate, Section
from effnet.config.model import Model
from effnet.config.progressive import Progressive

RECIPE_FORMAT = 1

Adaptable = Literal[
    "schedule.batch_size",
    "schedule.warmup_epochs",
    "schedule.decay_every_epochs",
    "data.minival",
    "ema.decay",
    "batch_norm.momentum",
    "selection.weights",
    "selection.every_epochs",
    "schedule.epochs",
    "batch_norm.mode",
    "model.frozen_stages",
    "model.probe_images",
    "model.crop_share",
    "data.balance",
    "augment.min_area",
    "augment.policy",
    "augment.cutmix",
    "optimizer.lr",
]
DataSetName = Literal["cifar10", "cifar100", "flowers102", "cars", "pets", "food101", "aircraft", "birdsnap"]


class BatchNorm(Section):
    momentum: float = Field(0.01, gt=0, le=1)
    """The weight of one optimizer step in the running statistics (PyTorch's convention)."""
    eps: float = Field(1e-3, gt=0)
    """For a network built from a variant. A timm model or loaded weights keep their own."""
    batch: int = Field(256, ge=2)
    """The most images that are normalised together. Larger shares of the global batch are accumulated."""
    mode: Literal["auto", "local", "sync", "frozen"] = "auto"
    """`auto` is `local` unless the per-device batch is too small for it."""


class Data(Section):
    path: str | None = None
    """The data set. Unset: the named one is fetched, or else data/imagenet is used if it exists, or the demo."""
    name: DataSetName | None = None
    """One of the paper's transfer data sets, of which `path` may give a local copy."""
    tuning: bool = False
    """For choosing settings: the images that would give the result are not touched, and others are scored."""
    train_on_val: bool = False
    """Where there is a test split, the validation split is trained on too."""
    balance: Probability = 0
    """0 draws each image once an epoch. 1 draws all classes equally often, and 0.5 is halfway."""
    minival: int = Field(0, ge=0)
    """Training images set aside to select the checkpoint on."""
    held_out: float = Field(0.1, ge=0, le=0.5)
    """The share of each class that is set aside for the result when there is no validation or test split."""
    split_seed: int = Field(0, ge=0, lt=2**32)
    """Draws the images that are set aside. Apart from `seed`, so that repeated runs score the same images."""
    max_unreadable: Rate = 0.01
    """The run stops once more than this share of the training images could not be read."""


class Optimizer(Section):
    name: Literal["rmsprop_tf", "adamw", "sgd"] = "rmsprop_tf"
    lr: float = Field(0.016, gt=0)
    """The peak learning rate."""
    lr_at_batch: int | None = Field(None, ge=1)
    """If set, `lr` is the rate at this global batch, and scales linearly with the real one."""
    layer_decay: float = Field(1, gt=0, le=1)
    """Each stage learns at this share of the rate of the one above it."""
    weight_decay: float = Field(1e-5, ge=0)
    """Applies to all but normalisation layers. Coupled, except in AdamW."""
    momentum: Rate = 0.9
    """Nesterov momentum in SGD, beta1 in AdamW."""
    square_decay: Rate | None = None
    """Decay of the mean squared gradient. Unset: 0.9 in RMSProp, 0.999 in AdamW."""
    eps: float | None = Field(None, gt=0)
    """Unset: 1e-3 in RMSProp, 1e-8 in AdamW."""
    clip_norm: float | None = Field(None, gt=0)
    """Gradients longer than this are scaled down to it."""


class Schedule(Section):
    name: Literal["staircase", "cosine"] = "staircase"
    epochs: int = Field(350, ge=0, le=1_000_000)
    steps: int | None = Field(None, ge=1)
    """The length in steps, in place of `epochs`. Whichever is given last counts."""
    batch_size: int = Field(2048, ge=2, le=2**20)
    """The global batch: images in one optimizer step, over all devices."""
    warmup_epochs: float = Field(5, ge=0)
    decay: float = Field(0.97, gt=0, le=1)
    """What the staircase multiplies the learning rate by."""
    decay_every_epochs: float = Field(2.4, gt=0)
    written_for_epochs: int | None = Field(None, ge=1)
    """The length that the warm-up and staircase were chosen for. Other lengths adapt them in proportion."""


class Loss(Section):
    label_smoothing: Rate = 0.1


class Ema(Section):
    decay: Rate = 0.9999
    """The most that the moving average's decay ramps up to. 0 turns the average off."""


class Selection(Section):
    every_epochs: int = Field(1, ge=1)
    """Epochs between validations."""
    checkpoint: Literal["best", "last"] = "best"
    """`best` needs a split to select on that is not the reported one. Without one, the last is taken."""
    weights: Literal["ema", "raw", "better"] = "ema"
    """`better` takes whichever scores higher on the selection split, or the raw weights if there is none."""


class Grid(Section):
    lr: tuple[Annotated[float, Field(gt=0)], ...] = ()
    """If given, each of these is tried with each decay on validation data, and the best pair is trained."""
    decay_times_lr: tuple[Annotated[float, Field(ge=0)], ...] = ()
    """Divided by the learning rate, these are the weight decays to try."""


class Expected(Section):
    published: tuple[dict[str, Any], ...] = ()
    """What others reported, with its source."""
    measured: tuple[dict[str, Any], ...] = ()
    """What finished runs of this recipe wrote, with seeds, hardware, time and commit."""


class Recipe(Section):
    format_version: int = RECIPE_FORMAT
    name: str = "recipe"
    """Names the run folder and the W&B run. Unset: the file's name."""
    description: str = ""
    seed: int = Field(0, ge=0, lt=2**32)
    model: Model = Model()
    batch_norm: BatchNorm = BatchNorm()
    data: Data = Data()
    augment: Augment = Augment()
    progressive: Progressive = Progressive()
    optimizer: Optimizer = Optimizer()
    schedule: Schedule = Schedule()
    loss: Loss = Loss()
    ema: Ema = Ema()
    selection: Selection = Selection()
    grid: Grid = Grid()
    adapt_rules: Literal["scratch", "transfer"] = "scratch"
    """Which set of rules changes the settings in `adapt`."""
    adapt: tuple[Adaptable, ...] = ()
    """Settings that may change to suit a small data set or a short run. Setting one yourself takes it off the list."""
    expected: Expected = Expected()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.batch_norm.mode == "frozen" and self.model.weights is None:
            raise ValueError("batch_norm.mode=frozen needs model.weights: from scratch there are no statistics to keep")
        if not (self.schedule.epochs or self.schedule.steps or self.model.head == "probe"):
            raise ValueError("schedule.epochs is 0, which trains nothing. Give 1 or more")
        return self
