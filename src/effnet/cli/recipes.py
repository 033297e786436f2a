"""`effnet recipes`."""

from typing import TYPE_CHECKING, Any

from effnet.cli import options
from effnet.cli.printing import print_json, print_table
from effnet.data.wording import counted

if TYPE_CHECKING:
    from effnet.config.recipe import Expected

SCORE_COLUMNS = ("published top-1", "measured top-1")
FOOTNOTE = "* mean per class"


def recipes(as_json: options.AsJson = False) -> None:
    """List the recipes with their published and measured results, the studies and the configs."""
    from effnet.config.load import load_config, load_recipe, shipped
    from effnet.config.study import load_study

    listed = [load_recipe(path) for path in shipped("recipes").values()]
    configs = [
        {"name": name, "description": load_config(path).description} for name, path in shipped("configs").items()
    ]
    studies = [{"name": name, "description": load_study(str(path)).title} for name, path in shipped("studies").items()]
    if as_json:
        rows = [{"name": each.name, "description": each.description, **each.expected.model_dump()} for each in listed]
        print_json({"recipes": rows, "studies": studies, "configs": configs})
        return
    results = [(each.name, each.description, *scores(each.expected)) for each in listed]
    print_table(["recipe", "what", *SCORE_COLUMNS], results, text_columns=2)
    print(f"{FOOTNOTE}\n")
    print_table(["study", "what"], [list(study.values()) for study in studies], text_columns=2)
    print()
    print_table(["config", "where"], [list(config.values()) for config in configs], text_columns=2)


def scores(expected: "Expected") -> tuple[str, str]:
    """The cells under `SCORE_COLUMNS`, here and in the README."""
    return ", ".join(map(_score, expected.published)) or "-", ", ".join(map(_score, expected.measured)) or "not run"


def _score(result: dict[str, Any]) -> str:
    score = f"{result['top1']:.1f}" if "top1" in result else f"{result['mean_per_class']:.1f}*"
    epochs = counted(result["epochs"], "epoch") if "epochs" in result else None
    copy = "unofficial copy" if "copy" in result else None
    conditions = ", ".join(filter(None, [result.get("device"), epochs, copy]))
    return " ".join(filter(None, [result.get("variant"), score, conditions and f"({conditions})"]))
