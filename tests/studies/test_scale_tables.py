import re
from pathlib import Path

from effnet.models.cost import total_cost
from effnet.scaling import SCALABLE

SCALINGS = [(1, 1, 1), (4, 1, 1), (1, 2, 1), (1, 1, 2), (1.4, 1.2, 1.3)]
PUBLISHED = {  # GFLOPs in Tables 3 and 7 of arXiv:1905.11946v5.
    "mobilenetv1": (0.6, None, 2.2, 2.2, 2.3),
    "mobilenetv2": (0.3, 1.2, 1.1, 1.2, 1.3),
    "resnet50": (4.1, 16.2, 14.7, 16.4, 16.7),
    "b0": (0.4, 1.8, 1.8, 1.9, 1.8),
}


def test_each_cost_of_tables_3_and_7_is_as_printed_or_the_docs_explain_it():
    page = (Path(__file__).parents[2] / "docs/budgets.md").read_text()
    for base, costs in PUBLISHED.items():
        for (depth, width, resolution), published in zip(SCALINGS, costs, strict=True):
            if published is None:
                continue
            variant = SCALABLE[base].scaled(depth=depth, width=width, resolution=resolution)
            ours = total_cost(variant.spec, variant.resolution, 1000).macs / 1e9
            cells = f"| {base} | {depth} | {width} | {resolution} | {published} | {ours:.2f} |"
            (reason,) = re.findall(rf"{re.escape(cells)} ?(.*?) \|", page)
            assert f"**{reason}.**" in page if round(ours, 1) != published else not reason
