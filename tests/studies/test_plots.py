import math

import pytest
from matplotlib.figure import Figure

from effnet.studies.plots import Line, Panel, Point, draw


@pytest.fixture
def figure_of(tmp_path, monkeypatch):
    def figure(*panels):
        saved = []
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_file, **_how: saved.append(figure))
        draw([panels], tmp_path / "plot.png")
        return saved[0]

    return figure


def test_no_label_is_nearer_to_another_point_than_to_its_own(figure_of):
    places = {"first": (0.4, 77), "ResNeXt-101": (32, 80.9), "PolyNet": (35, 81.3), "last": (41, 84)}
    points = [Point(x, y, None, label) for label, (x, y) in places.items()]
    [axes] = figure_of(Panel("", "x", "y", [Line("Others", points, joined=False)])).axes

    def gap(box, label):
        x, y = axes.transData.transform(places[label])
        return math.hypot(max(box.x0 - x, 0, x - box.x1), max(box.y0 - y, 0, y - box.y1))

    nearest = {text.get_text(): min(places, key=lambda p: gap(text.get_window_extent(), p)) for text in axes.texts}
    assert nearest == {label: label for label in places}


def test_panels_on_one_scale_have_one_range_and_all_have_one_legend(figure_of):
    def panel(name, top, scale):
        return Panel("", "x", "y", [Line(name, [Point(1, 10), Point(2, top)])], y_scale=scale)

    figure = figure_of(panel("Depth", 11, "ours"), panel("Width", 20, "ours"), panel("Depth", 80, "theirs"))
    depth, width, published = (axes.get_ylim() for axes in figure.axes)
    assert depth == width and 20 < width[1] < 80 < published[1]
    assert [text.get_text() for text in figure.legends[0].texts] == ["Depth", "Width"]
