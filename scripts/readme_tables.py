"""Rewrites the README's figures from docs/performance.json and the recipes: python -m scripts.readme_tables"""

import re
from pathlib import Path

from effnet.benchmark.figures import Row
from effnet.benchmark.saved import read_rows
from effnet.benchmark.wording import figure
from effnet.cli.recipes import FOOTNOTE, SCORE_COLUMNS, scores
from effnet.config.load import load_recipe, shipped
from scripts.performance_table import RESULTS, UNMEASURED, on_gpu, table

README = Path(__file__).resolve().parents[1] / "README.md"
WRITTEN = re.compile(r"(<!-- (\w+): written by scripts/readme_tables.py -->\n).*?(?=<!-- End -->)", re.DOTALL)


def speed(rows: list[Row]) -> str:
    rows = [row for row in rows if row["case"].endswith("/train") and "error" not in row]
    lines = []
    for kind, gpu in {"GPU": True, "CPU": False}.items():
        timed = [speed_cells(row) for row in rows if on_gpu(row) == gpu]
        lines += timed or [[kind, "", UNMEASURED, UNMEASURED, ""]]
    return table(["On", "Recipe", "Ours, images/s", "Stock timm, images/s", "Ratio"], lines)


def speed_cells(row: Row) -> list[str]:
    where = row["device"] if on_gpu(row) else f"{row['hardware']['cores']} CPU cores"
    return [where, f"`{row['recipe']}`", *(figure(row[key]) for key in ("ours", "stock", "ratio"))]


def results() -> str:
    recipes = [load_recipe(path) for name, path in shipped("recipes").items() if name != "demo"]
    scored = [each for each in recipes if each.expected.published or each.expected.measured]
    lines = ([f"`{each.name}`", *scores(each.expected)] for each in scored)
    return f"{table(['Recipe', *map(str.capitalize, SCORE_COLUMNS)], lines)}\n\n{FOOTNOTE}".replace("*", r"\*")


def page(text: str) -> str:
    parts = {"Speed": speed(read_rows(RESULTS)), "Results": results()}
    return WRITTEN.sub(lambda found: f"{found[1]}\n{parts[found[2]]}\n\n", text)


if __name__ == "__main__":
    README.write_text(page(README.read_text("utf-8")), "utf-8")
