from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance
from scipy.cluster import hierarchy

import leaflab
from leaflab import LeaflabError, models
from leaflab.data.duplicates import patches
from leaflab.data.duplicates.alignment import read_view
from leaflab.data.duplicates.linkage import average_linkage, pack_linked
from leaflab.data.duplicates.links import make_links
from leaflab.data.duplicates.rings import Rings
from leaflab.data.generated import draw_leaf
from leaflab.data.notes import Notes
from leaflab.data.splits.grouping import group_photos
from leaflab.data.splits.seen import shots_of_seen
from leaflab.data.splits.splitting import split_photos
from leaflab.data.store import open_store

SHARES = {"test": 0.15, "val": 0.15}
LOAD_TRUNK = patches.load_trunk


@pytest.fixture(autouse=True)
def trunk_calls(monkeypatch):
    """Stand in for the trunk with a random projection of each patch, and count its photos."""
    calls = []
    projection = np.random.default_rng(0).normal(size=(14 * 14 * 3, patches.WIDTH)) / 600

    def tokens(pictures):
        calls.extend(pictures)
        cut = pictures.reshape(-1, patches.GRID, 14, patches.GRID, 14, 3).swapaxes(2, 3)
        own = (cut.reshape(len(pictures), patches.GRID**2, -1) - 110.0) @ projection
        return np.concatenate([own.mean(axis=1, keepdims=True), own], axis=1)

    monkeypatch.setattr(patches, "load_trunk", lambda: tokens)
    return calls


@pytest.fixture(autouse=True)
def no_copies(monkeypatch):
    """Keypoints alone would match these drawn shots, as they do not match real ones."""
    monkeypatch.setattr(
        "leaflab.data.splits.grouping.find_matches", lambda _: np.empty((0, 3), int)
    )


@pytest.fixture
def offline(monkeypatch):
    def refuse(*arguments, **options):
        raise LeaflabError("The pretrained weights could not be fetched.")

    monkeypatch.setattr(patches, "load_trunk", LOAD_TRUNK)
    monkeypatch.setattr(models, "create_model", refuse)


def shot(leaf, rng):
    turned = leaf.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, fillcolor=(110, 100, 95))
    corners = np.array([0, 0, 0, 1, 1, 1, 1, 0]) * 128 + rng.uniform(-16, 16, 8)
    seen = turned.transform(
        leaf.size, Image.Transform.QUAD, corners.tolist(), Image.BILINEAR, fillcolor=(110, 100, 95)
    )
    return ImageEnhance.Brightness(seen).enhance(rng.uniform(0.8, 1.2))


def saved(photos, folder="leaves", size=16, **columns):
    Path(folder).mkdir()
    paths = [f"{folder}/image ({number}).png" for number in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        photo.save(path, compress_level=0)
    return pd.DataFrame({"path": paths, "label": "rust", **columns}), open_store(paths, size)


def shots(leaf_of, seed=0):
    rng = np.random.default_rng(seed)
    leaves = [draw_leaf("rust", rng) for _ in range(max(leaf_of) + 1)]
    return [shot(leaves[leaf], rng) for leaf in leaf_of]


def leaked(table, grouping, leaf_of):
    splits = [split_photos(table, grouping, SHARES, seed, print) for seed in range(5)]
    return np.mean(
        [np.isin(leaf_of[own == "test"], leaf_of[own == "train"]).mean() for own in splits]
    )


SHUFFLED = np.random.default_rng(0).permutation(np.arange(72) // 4)


def test_shots_are_found_whatever_their_names_and_the_size(trunk_calls):
    table, store = saved(shots(SHUFFLED))
    grouping = group_photos(table, store, notes := Notes())
    assert leaked(table, grouping, SHUFFLED) < 0.05
    assert 16 <= grouping.groups.max() + 1 <= 20
    assert "matched by frozen DINOv2-S" in grouping.method
    assert not notes.texts
    again = group_photos(table, open_store(table["path"].tolist(), 40), notes)
    np.testing.assert_array_equal(again.blocks, grouping.blocks)
    fewer = table[:-3]
    group_photos(fewer, open_store(fewer["path"].tolist(), 16), notes)
    assert len(trunk_calls) == len(table)


def test_without_weights_the_notes_and_methods_say_so(offline):
    grouping = group_photos(*saved(shots(SHUFFLED)), notes := Notes())
    assert "not checked" in grouping.method
    assert "not checked" in notes.texts[0]


def test_names_in_order_need_no_trunk_even_across_folders(trunk_calls):
    leaf_of = np.sort(SHUFFLED)
    table, _ = saved(shots(leaf_of))
    for row, path in table["path"].items():
        Path(folder := f"part{row % 3}").mkdir(exist_ok=True)
        table.loc[row, "path"] = str(Path(path).rename(Path(folder, Path(path).name)))
    grouping = group_photos(table, open_store(table["path"].tolist(), 16), Notes())
    assert leaked(table, grouping, leaf_of) == 0
    assert 12 <= grouping.groups.max() + 1 <= 27
    assert "file-name order" in grouping.method
    assert not trunk_calls


def test_named_leaves_need_no_trunk_and_stay_as_named(trunk_calls):
    table, store = saved(shots(SHUFFLED), group=SHUFFLED.astype(str))
    assert group_photos(table, store, Notes()).groups.max() + 1 == 18
    assert not trunk_calls


@pytest.mark.parametrize("label", ["healthy", "rust"])
def test_separate_leaves_with_one_stamp_are_split_as_at_random(label, trunk_calls):
    rng = np.random.default_rng(0)
    photos = [draw_leaf(label, rng) for _ in range(80)]
    for photo in photos:
        ImageDraw.Draw(photo).text((8, 104), "Plot 42", "white", font_size=18)
    grouping = group_photos(*saved(photos), Notes())
    assert grouping.blocks.max() + 1 >= 76
    assert not trunk_calls


def test_tiles_of_one_photo_are_joined():
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 256, (14, 24, 24, 3), np.uint8)
    fields = [Image.fromarray(own).resize((192, 192), Image.Resampling.BICUBIC) for own in noise]
    boxes = [(x, y, x + 64, y + 64) for y in (0, 64, 128) for x in (0, 64, 128)]
    grouping = group_photos(*saved([field.crop(box) for field in fields for box in boxes]), Notes())
    assert (grouping.groups.reshape(14, 9).std(axis=1) == 0).all()
    assert grouping.groups.max() + 1 >= 10


@pytest.mark.parametrize("count", [1, 2, 3, 20])
def test_few_flat_or_odd_photos_are_grouped(count):
    sizes = [(1, 1), (900, 2), (3, 500), (64, 64)]
    photos = [Image.new("RGB", sizes[n % 4], (12 * n, 99, 0)) for n in range(count)]
    assert group_photos(*saved(photos), Notes()).groups.max() + 1 <= count


def test_new_shots_of_training_leaves_are_marked_and_new_leaves_are_not():
    leaf_of = np.r_[np.arange(48) // 3, np.arange(16, 56) // 2]
    table, store = saved(shots(leaf_of))
    marked = shots_of_seen(table[48:], store, table[:48], store, Notes())
    assert marked[:16].sum() >= 14
    assert marked[16:].sum() <= 1


def test_another_sites_photos_are_not_marked_and_need_no_trunk(trunk_calls):
    seen, new = saved(shots(SHUFFLED)), saved(shots(np.arange(40) // 2, seed=1), "site", size=24)
    assert not shots_of_seen(*new, *seen, Notes()).any()
    assert not trunk_calls


def test_without_weights_seen_leaves_are_marked_as_far_as_can_be(offline):
    table, store = saved(shots(SHUFFLED))
    assert shots_of_seen(table[48:], store, table[:48], store, notes := Notes()).any()
    assert "not checked" in notes.texts[0]


def test_the_trunk_gives_tokens_and_leaves_the_random_state_alone(monkeypatch):
    create = models.create_model

    def untrained(name, classes, **options):
        return create(name, classes, **options | {"pretrained": False, "depth": 1})

    monkeypatch.setattr(models, "create_model", untrained)
    before = torch.get_rng_state()
    tokens = LOAD_TRUNK()(np.zeros((2, 168, 168, 3), np.uint8))
    assert tokens.shape == (2, 1 + patches.GRID**2, patches.WIDTH)
    assert torch.equal(before, torch.get_rng_state())


def test_rings_recover_a_turn():
    leaf = draw_leaf("rust", np.random.default_rng(0)).resize((48, 48))
    rings = Rings.of(np.array([leaf, leaf.transpose(Image.Transpose.ROTATE_90)]))
    np.testing.assert_allclose(rings.warp(0, 1), [[0, 1, 0], [-1, 0, 1]], atol=0.02)
    assert rings.correlation(np.array([0]), np.array([1])) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("angle", [0, 30, 110])
def test_a_strip_is_viewed_upright(angle):
    ground = Image.new("RGB", (600, 600), "white")
    ImageDraw.Draw(ground).rectangle((0, 285, 600, 315), "green")
    ground.rotate(angle, Image.Resampling.BILINEAR).crop((50, 240, 550, 360)).save("strip.png")
    leaf = read_view("strip.png", 96)[16:80, :, 0] < 64
    assert leaf[:, 42:54].all()
    assert not leaf[:, :34].any()


@given(st.integers(2, 20), st.integers(0, 99))
def test_average_linkage_agrees_with_scipy(count, seed):
    first, second = np.triu_indices(count, 1)
    chances = np.random.default_rng(seed).random(len(first)) ** 2
    links = make_links(first, second, chances)
    ours = average_linkage(np.arange(count), links, np.full(count, count), 0.4)
    theirs = hierarchy.fcluster(hierarchy.average(1 - chances), 0.6, "distance")
    np.testing.assert_array_equal(ours, pd.factorize(theirs)[0])
    packed = pack_linked(np.arange(count), links, np.full(count, 3), least_chance=0)
    assert np.bincount(packed).max() == min(count, 3)


def test_a_few_similar_leaves_are_not_taken_for_one(trunk_calls):
    kinds = ["rust", "blight", "mildew"] * 8
    photos = [draw_leaf(kind, np.random.default_rng([1, n]), 64) for n, kind in enumerate(kinds)]
    assert group_photos(*saved(photos), Notes()).groups.max() + 1 >= 22
    assert not trunk_calls


@pytest.mark.parametrize("task", ["ordinal", "multilabel", "regression"])
def test_shots_that_were_rated_differently_stay_together(task):
    leaf_of = np.arange(120) // 4
    table = saved(shots(leaf_of))[0][["path"]]
    grades = (leaf_of + (np.arange(120) % 8 == 0)) % 3
    ratings = {"ordinal": grades, "regression": grades * 5 + leaf_of / 10}
    ratings["multilabel"] = np.array(["healthy", "rust", "rust;scab"])[grades]
    split = leaflab.loaders(table.assign(label=ratings[task]), task=task, size=16).split
    names = pd.Series(leaf_of, [Path(path).name for path in table["path"]])
    leaves = split["path"].map(lambda path: names[Path(path).name])
    assert leaves[split["split"] == "test"].isin(leaves[split["split"] == "train"]).mean() < 0.06
    assert split["split"].eq("train").mean() > 0.6


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["a 1", "a 1 copy", "a 1 copy 2", "a 2 copy", "a 12"], [0, 0, 0, 1, 2]),
        (["a", "a - Copy", "A - Copy (2)", "Copy of a", "a (copy)", "a (2)"], [0, 0, 0, 0, 0, 1]),
        (["0a" * 8 + "_7 copy", "1b" * 8 + "_7", "microscopy", "micros"], [0, 0, 1, 2]),
        (["0a" * 8, "1b" * 8, "2c" * 8 + " copy", "2c" * 8], [0, 1, 2, 2]),
        ([f"image copy {number}" for number in range(13)], range(13)),
    ],
)
def test_other_crops_of_a_photo_are_known_by_their_names(names, groups):
    rng, paths = np.random.default_rng(0), [f"{name}.png" for name in names]
    for path in paths:
        Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(path)
    table = pd.DataFrame({"path": paths, "label": "rust"})
    found = group_photos(table, open_store(paths, 16), Notes()).groups
    assert pd.factorize(found)[0].tolist() == [*groups]
