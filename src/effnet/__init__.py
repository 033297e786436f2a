"""Train EfficientNets with the recipe of Tan & Le (2019)."""

from effnet.api import evaluate, finetune, load, prepare, scale, train
from effnet.errors import EffnetError, InputError, Stopped

__all__ = ["EffnetError", "InputError", "Stopped", "evaluate", "finetune", "load", "prepare", "scale", "train"]
