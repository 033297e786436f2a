import re

import numpy as np
import pytest
from scipy.stats import sem, tukey_hsd

from effnet.studies.noise import mean_and_error, verdict, within_noise_of_best


def test_the_rivals_within_noise_are_those_that_scipys_tukey_test_cannot_tell_from_the_best():
    generator = np.random.default_rng(0)
    scores = {f"n{n}": (generator.normal(size=2 + n % 2) - 1.2 * n).tolist() for n in range(6)}
    best = int(np.argmax([np.mean(each) for each in scores.values()]))
    close = [name for n, name in enumerate(scores) if n != best and tukey_hsd(*scores.values()).pvalue[best, n] > 0.05]
    assert 0 < len(close) < 5
    assert within_noise_of_best(scores) == close
    assert mean_and_error(scores["n1"]) == pytest.approx((np.mean(scores["n1"]), sem(scores["n1"])))


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"a": [50, 52], "b": [51, 52.5]}, "best is b.*within noise of a\\."),
        ({"a": [50, 50.1], "b": [60, 60.1]}, "best is b.*by more than the noise"),
        ({"a": [50], "b": [60]}, "one seed"),
    ],
)
def test_the_verdict_says_whether_the_lead_is_noise(scores, words):
    assert re.search(words, verdict(scores))
