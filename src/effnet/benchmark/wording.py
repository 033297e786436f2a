"""A benchmark's rows in words."""

from collections.abc import Iterator

from effnet.benchmark.figures import Row


def figure(value: float | None) -> str:
    """Three significant digits, or all those before the point."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def images_read(row: Row) -> str:
    cached = "in the page cache" if row["in_page_cache"] else "too many to load into the page cache first"
    return f"{row['distinct_images']:,} distinct images, {cached}"


def table_4(rows: list[Row]) -> str | None:
    b1, resnet = (next((row for row in rows if row["case"] == f"{n}/latency"), None) for n in ("b1", "resnet152"))
    if not (b1 and resnet and b1["ours"] and resnet["ours"]):
        return None
    paper_b1, paper_resnet = b1["published"]["seconds"], resnet["published"]["seconds"]
    return (
        f"On one core here, B1 is {resnet['ours'] / b1['ours']:.1f} times as fast as ResNet-152. Published, not ours: "
        f"{paper_b1} s and {paper_resnet} s, {paper_resnet / paper_b1:.1f} times ({b1['published']['source']})."
    )


def remarks(rows: list[Row]) -> Iterator[str]:
    yield f"Cases from files read {images_read(rows[0])}."
    for row in rows:
        yield from (f"{row['case']}: {remark}" for remark in _remarks_on(row))
    if comparison := table_4(rows):
        yield comparison


def _remarks_on(row: Row) -> Iterator[str]:
    if "error" in row:
        yield row["error"]
    if row["case"].endswith(("/candidate", "/candidate-eval")):
        yield "ours is the candidate kernels, and stock is our default ones."
    if "ours_full_speed" in row:
        yield f"to the first step. Ours was at full speed after {figure(row['ours_full_speed'])} s."
    if hours := row.get("estimated_imagenet_hours"):
        yield f"at this rate, {row['recipe']} would take an estimated {figure(hours)} hours on ImageNet."
    for each in row.get("projection", ()):
        if each["efficiency"]:
            assumed = f"{each['assumed_bytes_a_second'] / 1e9:g} GB/s"
            yield f"projected, not measured: {each['efficiency']:.0%} efficiency on {each['gpus']} GPUs at {assumed}."
