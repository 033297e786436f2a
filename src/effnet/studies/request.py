"""What every search and study is asked, whatever it tries. It imports no PyTorch, so mistakes are reported at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from effnet.config.load import load_settings, parse_assignments
from effnet.config.machine import Config
from effnet.config.recipe import Recipe
from effnet.config.study import Study
from effnet.data.named import NAMED, data_settings
from effnet.data.sources import require_present
from effnet.errors import InputError, suggest

SIZES = ("small", "paper")
PROXIES = {
    "coefficients": {"small": "proxy/small-36", "paper": "proxy/paper"},
    "architecture": {"small": "proxy/small", "paper": "proxy/paper"},
}

Settings = tuple[Recipe, Config]


@dataclass(frozen=True)
class Request:
    data: str | None = None
    size: str = "small"
    recipe: str | None = None
    """In place of the size's own."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    config: str | None = None
    out: str | Path | None = None
    storage: str | None = None
    seeds: int | None = None
    devices_per_trial: int = 1
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise InputError(f"There is no size '{self.size}'. {suggest(self.size, SIZES)}")

    def search_settings(self, kind: str) -> Settings:
        """Whatever the recipe, a search never sees the images that would give a run's result."""
        recipe, config = self._settings(PROXIES[kind][self.size], self.data, {"data.tuning": True})
        if not recipe.data.tuning or recipe.model.weights:
            raise InputError(
                "A search trains from scratch and scores on validation data. Unset model.weights and data.tuning."
            )
        return recipe, config

    def study_settings(self, study: Study) -> dict[str | None, Settings]:
        """By data set."""
        size = getattr(study, self.size)
        sources = size.datasets if self.data is None and size.datasets else [self.data]
        return {source: self._settings(size.recipe, source, parse_assignments(size.settings)) for source in sources}

    def _settings(self, usual_recipe: str, data: str | None, changes: Mapping[str, Any]) -> Settings:
        source = {} if data is None else data_settings(data, has_copy="data.path" in self.overrides)
        overrides = {**changes, **source, **self.overrides}
        recipe, config = load_settings(self.recipe or usual_recipe, self.config, overrides)
        if not (recipe.data.path or recipe.data.name):
            raise InputError(f"Give the data with --data: a path, or one of {', '.join(NAMED)}.")
        if recipe.model.name != "b0" or recipe.model.stages:
            raise InputError(
                f"The recipe {recipe.name} chooses a network, and here each trial has its own. Leave model.name "
                "and model.stages unset: a coefficient search takes --base, and a study's series takes `model`."
            )
        require_present(recipe.data.path, recipe.data.name)
        return recipe, config
