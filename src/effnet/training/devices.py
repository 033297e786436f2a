"""How many of a machine's GPUs a run should take."""

from effnet.config.layers import changed
from effnet.config.machine import Config
from effnet.config.recipe import Recipe
from effnet.machine import device
from effnet.machine.console import say
from effnet.machine.placement import announced_placement

FEWEST_IMAGES_A_DEVICE = 64


def with_no_more_devices_than_help(recipe: Recipe, config: Config) -> Config:
    """A small fine-tune spread over many GPUs would have to synchronise batch norm, and be slower than on one."""
    machine = config.machine
    free = recipe.adapt_rules == "transfer" and not (machine.devices or recipe.grid.lr or announced_placement())
    if not free or (visible := device.process_count(machine)) == 1:
        return config
    from effnet.training.plan import make_plan, open_training_data

    batch = make_plan(recipe, open_training_data(recipe.data), machine).clock.batch
    if (devices := max(1, batch // FEWEST_IMAGES_A_DEVICE)) >= visible:
        return config
    say(f"Using {devices} of {visible} GPUs, because the batch is {batch}. --devices overrides this.")
    return changed(config, {"machine.devices": devices})
