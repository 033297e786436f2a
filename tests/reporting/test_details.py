import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from effnet.config.load import load_recipe
from effnet.reporting.published import published_for
from tests.reporting.made_up import IMAGENET, answers, details_of


@pytest.mark.parametrize("classes", [2, 20, 1000])
def test_results_by_class_and_the_matrix_are_scikit_learns(classes):
    labels, predicted = answers(classes)
    details, whole = details_of(list(map(str, range(classes))), labels, predicted), confusion_matrix(labels, predicted)
    precision, recall, _, images = precision_recall_fscore_support(labels, predicted, average=None)
    errors = whole * ~np.eye(classes, dtype=bool)
    results = details.by_class()
    assert [each.top1 for each in results] == pytest.approx(sorted(100 * recall))
    for each in results:
        c = int(each.name)
        assert each[1:4] == pytest.approx((images[c], 100 * recall[c], 100 * precision[c]))
        assert errors[c].max() == (errors[c, int(each.most_taken_for)] if each.most_taken_for else 0)

    matrix = details.matrix()
    shown, counts = list(map(int, matrix.classes)), np.array(matrix.counts)
    assert len(set(shown)) == min(classes, 20) and (counts.sum(1) == 50).all()
    np.testing.assert_array_equal(counts[:, : len(shown)], whole[np.ix_(shown, shown)])
    assert errors[np.ix_(shown, shown)].max() == errors.max()


@pytest.mark.parametrize(
    ("recipe", "settings", "data", "unofficial", "scores"),
    [
        ("b0", {}, IMAGENET, [], {"top1": 77.1, "top5": 93.3}),
        ("b1", {"schedule.epochs": 90, "model.resolution": 240}, IMAGENET, [], {"top1": 79.1, "top5": 94.4}),
        ("b0", {}, IMAGENET | {"images": {"train": 128_116, "val": 50_000}}, [], {}),
        ("b0", {}, IMAGENET | {"classes": 100}, [], {}),
        ("b0", {"model.name": "b3"}, IMAGENET, [], {}),
        ("b0", {"model.name": "resnet50"}, IMAGENET, [], {}),
        ("b0", {"model.width": 2}, IMAGENET, [], {}),
        ("b0", {"model.resolution": 128}, IMAGENET, [], {}),
        ("b0", {"model.weights": "default"}, IMAGENET, [], {}),
        ("b0", {"data.tuning": True}, IMAGENET, [], {}),
        ("demo", {}, IMAGENET, [], {}),
        ("transfer/paper/pets", {"model.name": "b6"}, {}, [], {"mean_per_class": 95.4}),
        ("transfer/paper/pets", {"model.name": "b0"}, {}, [], {}),
        ("transfer/paper/pets", {"model.name": "b6"}, {}, ["9 test images instead of 3,669"], {}),
    ],
)
def test_a_published_score_applies_only_to_its_network_on_its_data(recipe, settings, data, unofficial, scores):
    assert published_for(load_recipe(recipe, settings), data, unofficial).scores == scores
