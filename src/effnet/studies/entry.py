"""One network of one series of a study, on one data set."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import ValidationError

from effnet.config.model import Model
from effnet.config.recipe import Recipe
from effnet.config.study import Network, Series
from effnet.errors import InputError
from effnet.models.cost import Cost
from effnet.scaling import B0_SIDE, SCALABLE, VARIANTS
from effnet.studies.task import Task


@dataclass(frozen=True)
class Entry:
    task: Task
    series: Series
    network: Network
    prefix: str
    """Tells apart the runs on several data sets."""
    among_other_models: bool

    @property
    def label(self) -> str:
        changes = [f"{axis}={by:g}" for axis, by in zip("dwr", self.network[1:], strict=True) if by != 1]
        model = self.network.model.upper() if self.network.model in VARIANTS else self.network.model
        return " ".join([model, *changes] if self.among_other_models or not changes else changes)

    @property
    def name(self) -> str:
        """Series that share a network share its runs."""
        return self.prefix + "{}-d{:g}-w{:g}-r{:g}".format(*self.network)

    @cached_property
    def cost(self) -> Cost:
        return self.task.cost_of(self.run(0))

    def run(self, repeat: int) -> Recipe:
        name, depth, width, resolution = self.network
        named = SCALABLE.get(name)
        sizes: dict[str, float] = {}
        if (depth, width) != (1, 1):
            sizes = {"depth": depth * (named.depth if named else 1), "width": width * (named.width if named else 1)}
        if resolution != 1:
            sizes["resolution"] = round(resolution * (named.resolution if named else B0_SIDE))
        try:
            return self.task.run_of(Model.model_validate({"name": name, **sizes}), repeat)
        except ValidationError as error:
            raise InputError(f"The series '{self.series.name}', at {self.label}: {error.errors()[0]['msg']}") from None
