"""A study says which networks to train beside each other, and what the paper found for them."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from effnet.config.augment import MAX_RESOLUTION
from effnet.config.base import Section
from effnet.config.layers import Layer, merge
from effnet.config.load import find_file, read_chain
from effnet.config.recipe import DataSetName
from effnet.errors import InputError
from effnet.scaling import B0_SIDE

Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Multipliers = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Listed]


class Network(NamedTuple):
    model: str
    depth: float
    width: float
    resolution: float


class Series(Section):
    """One line of a plot. A list gives each network a value, and a single value holds for all."""

    name: str
    panel: str = ""
    model: Annotated[tuple[str, ...], Listed] = ("b0",)
    depth: Multipliers = (1,)
    width: Multipliers = (1,)
    resolution: Multipliers = (1,)

    @field_validator("resolution")
    @classmethod
    def _is_not_in_pixels(cls, multipliers: tuple[float, ...]) -> tuple[float, ...]:
        if any(each * B0_SIDE > MAX_RESOLUTION for each in multipliers):
            raise ValueError("it multiplies the network's side, so give a factor such as 1.3, not pixels")
        return multipliers

    @model_validator(mode="after")
    def _has_equal_lists(self) -> Self:
        if 0 in (lengths := set(map(len, self._columns))) or len(lengths - {1}) > 1:
            raise ValueError(f"the lists of the series '{self.name}' must be equally long, and not empty")
        return self

    @property
    def networks(self) -> list[Network]:
        count = max(map(len, self._columns))
        return list(map(Network, *(column * (count // len(column)) for column in self._columns)))

    @property
    def _columns(self) -> list[tuple[Any, ...]]:
        return [tuple(map(str.lower, self.model)), self.depth, self.width, self.resolution]


class PublishedPoint(NamedTuple):
    label: str
    score: float
    gmacs: float | None
    million_params: float | None = None


class Published(Section):
    name: str
    dataset: str = "ImageNet"
    panel: str = ""
    points: tuple[PublishedPoint, ...]
    line: bool = True
    """Joins the points."""


class Size(Section):
    recipe: str
    seeds: int = Field(ge=1)
    points: int | None = Field(None, ge=1)
    """Only this many networks from the start of each series."""
    settings: tuple[str, ...] = ()
    """Changes to the recipe, as `key.path=value`."""
    datasets: tuple[DataSetName, ...] = ()
    """Where no data is given, the study runs on each of these, with a panel for each."""


class Study(Section):
    name: str = "study"
    title: str = ""
    paper: Size = Size(recipe="imagenet/b0", seeds=1)
    small: Size = Size(recipe="proxy/small", seeds=2)
    against: Annotated[tuple[Literal["macs", "params"], ...], Listed] = ("macs",)
    """A figure is drawn against each."""
    series: tuple[Series, ...] = ()
    labels: bool = True
    """Writes each network's name or multipliers beside its point."""
    maps: int = Field(0, ge=0, le=100)
    """Draws activation maps on this many scored images, for the first network and the last of each series."""
    source: str = ""
    """Where the published points are from."""
    published: tuple[Published, ...] = ()


def load_study(reference: str) -> Study:
    path = find_file(reference, "studies", Path())
    defaults = {f"{size}.{key}": value for size in ("paper", "small") for key, value in getattr(Study(), size)}
    study = merge(Study, [Layer(str(path), defaults | {"name": path.stem}), *read_chain(path, "studies")])
    if not study.series:
        raise InputError(f"{path} has no series. Add some, as in `series: [{{name: Depth, depth: [1, 2, 4]}}]`.")
    return study
