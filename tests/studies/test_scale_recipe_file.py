from dataclasses import replace

import pytest

from effnet.config.layers import differences
from effnet.config.load import load_recipe
from effnet.errors import InputError
from effnet.scaling import B0, SCALABLE, VARIANTS, Stage
from effnet.studies.recipe_file import with_family_dropout, write_recipe

SEARCHED = replace(SCALABLE["b0"], base=replace(B0, stages=(Stage(3, 5, 2, 24, 2, skip="pooling"),)))


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("name", ["b3", "mobilenetv1", "mobilenetv2", "resnet50", "searched"])
def test_the_file_is_the_base_with_the_network_and_no_published_result(tmp_path, name, whole):
    variant, base = SCALABLE.get(name, SEARCHED).compound(1.3), load_recipe("b3")
    write_recipe(path := tmp_path / "new/mine.yaml", base if whole else "b3", variant, "Größer: #1")
    recipe = load_recipe(path)
    assert (recipe.model.variant, recipe.name, recipe.description) == (variant, "mine", "Größer: #1")
    assert base.expected.published and not recipe.expected.published
    assert recipe.adapt == base.adapt and all(key.startswith("model.") for key in differences(base, recipe))


def test_a_file_moves_together_with_its_base_and_need_not_keep_its_stages(tmp_path):
    write_recipe(base := tmp_path / "a/base.yaml", "demo", SEARCHED, "")
    write_recipe(tmp_path / "a/family/one.yaml", str(base), SCALABLE["b1"], "")
    moved = load_recipe((tmp_path / "a").rename(tmp_path / "b") / "family/one.yaml")
    assert (moved.model.variant, moved.data.path) == (SCALABLE["b1"], "demo:digits")


def test_only_an_unedited_file_of_ours_is_replaced(tmp_path):
    path = tmp_path / "mine.yaml"
    for name in ("b1", "b2"):
        write_recipe(path, "b0", SCALABLE[name], "")
    assert load_recipe(path).model.resolution == 260
    with pytest.raises(InputError, match="the base itself"):
        write_recipe(path, str(path), SCALABLE["b3"], "")
    path.write_text(edited := path.read_text() + "seed: 3\n")
    for target in (path, tmp_path, path / "below.yaml"):
        with pytest.raises(InputError, match="--out"):
            write_recipe(target, "b0", SCALABLE["b3"], "")
    assert path.read_text() == edited


def test_dropout_follows_the_papers_family_in_both_directions():
    for variant in VARIANTS.values():
        for base in (VARIANTS["b0"], VARIANTS["b7"]):
            assert with_family_dropout(base, variant).dropout == pytest.approx(variant.dropout, abs=0.051)
    assert with_family_dropout(VARIANTS["b0"], VARIANTS["b0"].compound(-5)).dropout == 0.2
