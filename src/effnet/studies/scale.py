"""`effnet scale`: a base network, scaled by phi or to budgets, as a recipe."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from effnet.config.load import load_config
from effnet.errors import InputError
from effnet.models.description import describe_spec
from effnet.models.footprint import spec_footprint
from effnet.scaling import IMAGENET_CLASSES, Variant
from effnet.studies.bases import find_base, find_coefficients
from effnet.studies.budgets import Budget, Costs, largest_within
from effnet.studies.ladder import RUNGS_IN_ONE_PHI, Ladder
from effnet.studies.latency_budget import Stopwatch, largest_timed
from effnet.studies.quantities import parse_bytes, parse_count, parse_seconds
from effnet.studies.recipe_file import require_replaceable, with_family_dropout, write_recipe

MOST_CLASSES = 10_000_000


def scale(
    base: str | Path,
    *,
    macs: str | float | None = None,
    params: str | float | None = None,
    memory: str | float | None = None,
    latency: str | float | None = None,
    phi: float | None = None,
    coefficients: str | Path | Sequence[float] | None = None,
    batch_size: int = 32,
    classes: int | None = None,
    data: str | Path | None = None,
    config: str | Path | None = None,
    out: str | Path | None = None,
) -> dict[str, Any]:
    """Writes the recipe and describes its network. Budgets are text such as `2G`, or numbers: of bytes, of seconds."""
    limits = _limits(macs=macs, params=params, memory=memory, latency=latency)
    if limits and phi is not None:
        raise InputError("Give either --phi or budgets, not both: the budgets decide phi.")
    if not limits and phi is None:
        raise InputError("Give either --phi or budgets (--macs, --params, --memory, --latency), such as --macs 2G.")
    if not 2 <= batch_size <= 2**20:
        raise InputError(f"--batch-size is {batch_size}, and batch norm trains on 2 to {2**20:,} images at a time.")
    start, machine, path = find_base(base), load_config(config).machine, _checked(out)
    ladder = Ladder(start.variant, find_coefficients(coefficients))
    usual = "bf16" if machine.accelerator in ("auto", "cuda") else "fp32"
    precision = usual if machine.precision == "auto" else machine.precision
    costs = Costs(_class_count(classes, data), batch_size, 4 if precision == "fp32" else 2)

    budgets = [Budget(name, most, getattr(costs, name)) for name, most in limits.items() if name != "latency"]
    rung, binding = largest_within(ladder, budgets) if phi is None else (_rung_of(phi, ladder), [])
    timed: dict[str, Any] = {}
    if "latency" in limits:
        watch = Stopwatch(machine, costs.classes, limits["latency"])
        budgets.append(Budget("latency", limits["latency"], watch.seconds))
        if (room := max(ladder.lowest, ladder.last(watch.has_room_for))) < rung:
            rung, binding = room, ["room_to_time"]
        if (quick := largest_timed(ladder, rung, budgets[-1], costs)) < rung:
            rung, binding = quick, ["latency"]
        timed = {"latency": watch.seconds(ladder[rung]), "device": watch.device_name, "threads": watch.threads}
    if phi is None:
        rung, binding = ladder.roundest(rung), binding or ["recipe_limits"]

    variant, phi = with_family_dropout(start.variant, ladder[rung]), rung / RUNGS_IN_ONE_PHI
    path = path or _default_path(start.name, variant)
    settings = _data_settings(data) | ({"batch_norm.batch": batch_size} if "memory" in limits else {})
    rule = ", ".join(map(str, ladder.coefficients))
    write_recipe(path, start.recipe, variant, f"{start.name} scaled by {rule} to phi {phi:g}", settings)
    size = spec_footprint(variant.spec, variant.resolution, costs.classes)
    network = describe_spec(f"scaled_{variant.base.family}", variant.spec, variant, variant.resolution, costs.classes)
    return network | {
        "base": start.name,
        "phi": phi,
        "coefficients": list(ladder.coefficients),
        "dropout": round(variant.dropout, 4),
        "batch_size": batch_size,
        "precision": precision,
        "training_bytes": size.peak_bytes(batch_size, costs.value_bytes),
        **timed,
        "budgets": {budget.name: {"most": budget.most, "cost": budget.cost(variant)} for budget in budgets},
        "binding": binding,
        "recipe": str(path),
    }


def _limits(**given: str | float | None) -> dict[str, float]:
    if isinstance(given["latency"], int | float):
        given["latency"] = f"{given['latency']}s"
    parsers = {"macs": parse_count, "params": parse_count, "memory": parse_bytes, "latency": parse_seconds}
    return {name: parsers[name](str(value)) for name, value in given.items() if value is not None}


def _rung_of(phi: float, ladder: Ladder) -> int:
    least, most = ladder.lowest / RUNGS_IN_ONE_PHI, ladder.highest / RUNGS_IN_ONE_PHI
    if not least <= phi <= most:
        raise InputError(f"At --phi {phi:g} the network is outside what a recipe allows. Give from {least} to {most}.")
    return round(phi * RUNGS_IN_ONE_PHI)


def _class_count(classes: int | None, data: str | Path | None) -> int:
    if data is not None:
        if classes is not None:
            raise InputError("--data gives the number of classes. Leave --classes out.")
        from effnet.data.sources import open_data

        classes = len(open_data(str(data)).classes)
    if classes is not None and not 2 <= classes <= MOST_CLASSES:
        raise InputError(f"A classifier needs from 2 to {MOST_CLASSES:,} classes, not {classes:,}.")
    return classes or IMAGENET_CLASSES


def _data_settings(data: str | Path | None) -> dict[str, Any]:
    if data is None:
        return {}
    path = Path(data).expanduser()
    return {"data.path": str(path.absolute() if path.exists() else data), "data.name": None}


def _checked(out: str | Path | None) -> Path | None:
    if out is None:
        return None
    if (path := Path(out).expanduser()).suffix not in (".yaml", ".yml"):
        raise InputError(f"--out names the recipe's file, such as scaled.yaml, and '{out}' does not end in .yaml.")
    require_replaceable(path)
    return path


def _default_path(name: str, variant: Variant) -> Path:
    name = re.sub(r"[^\w.]+", "-", name).strip("-.") or "scaled"
    return Path(f"{name}-d{variant.depth:.3g}-w{variant.width:.3g}-r{variant.resolution}.yaml")
