"""The networks that the compound rule makes from one base, in order of size."""

import math
from bisect import bisect_left
from collections.abc import Callable

from effnet.config.model import Model
from effnet.errors import InputError
from effnet.scaling import Variant

RUNGS_IN_ONE_PHI = 10_000
_BEYOND_ANY_RECIPE = 1e6


class Ladder:
    """Rung n is the network at phi = n / RUNGS_IN_ONE_PHI.

    Rounding makes cost a staircase with uneven steps, so nothing here interpolates. It is enough that with
    coefficients of 1 or more no step leads down.
    """

    def __init__(self, base: Variant, coefficients: tuple[float, float, float]) -> None:
        self.base, self.coefficients = base, coefficients
        if not self._is_allowed(0):
            raise InputError("The base's depth or width makes a stage larger than a recipe allows. Lower it.")
        far = math.ceil(RUNGS_IN_ONE_PHI * math.log(_BEYOND_ANY_RECIPE, max(coefficients)))
        self.lowest = -_last(lambda rung: self._is_allowed(-rung), 0, far)
        self.highest = _last(self._is_allowed, 0, far)

    def __getitem__(self, rung: int) -> Variant:
        return self.base.compound(rung / RUNGS_IN_ONE_PHI, self.coefficients)

    def last(self, fits: Callable[[Variant], bool]) -> int:
        """The highest rung that fits, or `lowest - 1`."""
        reach = RUNGS_IN_ONE_PHI
        while reach < self.highest and fits(self[reach]):  # The deepest networks are slow to count.
            reach *= 2
        return _last(lambda rung: fits(self[rung]), self.lowest, min(reach, self.highest))

    def roundest(self, rung: int) -> int:
        """The rung of the same network whose phi has the fewest decimals."""
        near = (rung // step * step for step in (10_000, 1000, 100, 10, 1))
        return next(other for other in near if other >= self.lowest and self.network(other) == self.network(rung))

    def network(self, rung: int) -> object:
        """Equal for rungs that round to the same network."""
        return self[rung].spec, self[rung].resolution

    def _is_allowed(self, rung: int) -> bool:
        variant = self[rung]
        try:
            Model(depth=variant.depth, width=variant.width, resolution=variant.resolution)
            return bool(variant.spec)  # Its stages have limits of their own.
        except ValueError:
            return False


def _last(holds: Callable[[int], bool], first: int, last: int) -> int:
    return first - 1 + bisect_left(range(first, last + 1), True, key=lambda rung: not holds(rung))
