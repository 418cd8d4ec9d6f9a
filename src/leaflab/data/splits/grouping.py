"""Joining photos that must stay on one side of a split."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from leaflab.data.cache import cached
from leaflab.data.duplicates.copied_names import link_copied_names
from leaflab.data.duplicates.copies import LIKELY, SAME_PICTURE, find_matches, fingerprint
from leaflab.data.duplicates.linkage import average_linkage, pack_linked
from leaflab.data.duplicates.links import CONFIRMED, components, make_links, renumbered, strongest
from leaflab.data.duplicates.patches import LazyTrunk
from leaflab.data.duplicates.search import Pool, Way, find_shots, pooled_rows
from leaflab.data.notes import Notes
from leaflab.data.store import Store
from leaflab.data.strata import pools_of, strata_of

_ONE_LEAF = 0.15  # The mean chance, over pairs of their photos, at which two groups are joined.
_ONE_BLOCK = 0.02  # Expected shots in the other block, for each photo of the smaller.
_LIKELY_COPY = 0.5  # The chance that such a match shows one leaf.
_MOST_SHOTS = 24  # In a group that rests on estimates.
_LARGEST_BLOCK = 64
_SHOTS = {
    Way.NAMES: "grouped among neighbours in file-name order that look alike",
    Way.CONTENT: "matched by frozen DINOv2-S features, colour and aligned detail",
    Way.FEW_REPEATS: "sought in a sample, which showed few or none",
    Way.UNCHECKED: "not checked, because the DINOv2-S weights could not be fetched",
}


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """Numbers for each photo, from the finest grouping to the coarsest.

    `groups` are estimates of leaves, and intervals resample them. A split assigns whole `blocks`:
    groups that may still share a leaf, packed together so that few doubtful links are cut.
    """

    fingerprints: np.ndarray
    copies: np.ndarray
    groups: np.ndarray
    blocks: np.ndarray
    links: np.ndarray  # Pairs of photos, with the chance that they show one leaf.
    shots_joined: int  # Photos that a repeated shot brought into a larger group.
    method: str  # What was done on this data, for a paper's methods.


def group_photos(table: pd.DataFrame, store: Store, notes: Notes) -> Grouping:
    """Join copies, the groups that `table` names, and repeated shots of one leaf.

    Args:
        table: Columns path and label, and perhaps group, with a row for each of the store's.
        store: The photos, at any size.
        notes: Gets a warning if shots could not be checked.

    Example:
        >>> store = open_store(table["path"].tolist(), 224)
        >>> table["group"] = group_photos(table, store, Notes()).groups
    """
    prints = fingerprint(store.thumbnails, store.keypoints)
    key = hashlib.sha256(store.ids.tobytes()).hexdigest()
    found = cached("copies", key, lambda to: np.save(to / "matches", find_matches(prints)))
    first, second, kind = np.load(found / "matches.npy").T
    names = np.array(table.get("group", [""] * len(table)), object)
    named = np.flatnonzero(names != "")
    first_named = pd.Series(named).groupby(names[named]).transform("first").to_numpy(np.int64)

    def with_named(wanted: np.ndarray) -> np.ndarray:
        ends = np.append(first[wanted], named), np.append(second[wanted], first_named)
        return components(*ends, len(table))

    copies = components(first[kind != LIKELY], second[kind != LIKELY], len(table))
    identical, known = with_named(kind == SAME_PICTURE), with_named(kind != LIKELY)
    labels, paths = pd.factorize(pools_of(table))[0], table["path"].to_numpy(object)
    strata = pd.factorize(strata_of(table))[0]
    likely = make_links(first[kind == LIKELY], second[kind == LIKELY], _LIKELY_COPY)

    trunk, ways, shots = LazyTrunk(), Counter[Way](), []
    for rows in pooled_rows(labels):
        pool = Pool(
            paths=paths[rows].tolist(),
            labels=labels[rows],
            strata=strata[rows],
            ids=store.ids[rows],
            thumbnails=partial(store.thumbnails.take, rows, axis=0),
            identical=identical[rows],
            known=known[rows],
        )
        links, way = find_shots(pool, trunk)
        shots.append(renumbered(links, rows))
        ways[way] += len(rows)
        if way == Way.CONTENT:  # That search has judged these pairs on more evidence.
            likely = likely[~np.isin(likely["first"], rows)]
    if ways[Way.UNCHECKED]:
        notes.add(
            f"Repeated shots were not checked among {ways[Way.UNCHECKED]} photos that appear to "
            "hold them, because the DINOv2-S weights could not be fetched. One leaf may be in both "
            "training and test, so scores may be too high. Connect to the internet once, or name "
            "each photo's leaf in data.group."
        )

    by_name = link_copied_names(paths, labels)
    links = strongest(likely, by_name, *shots)
    one_class = labels[links["first"]] == labels[links["second"]]
    links = links[one_class | (links["chance"] == CONFIRMED)]
    groups, blocks = _groups_and_blocks(known, links, labels, strata, is_named=names != "")
    return Grouping(
        fingerprints=prints,
        copies=copies,
        groups=groups,
        blocks=blocks,
        links=links,
        shots_joined=int((np.bincount(groups)[groups] > np.bincount(known)[known]).sum()),
        method=_method(
            ways, groups.max() + 1, any_named=len(named) > 0, any_copied=len(by_name) > 0
        ),
    )


def _groups_and_blocks(
    known: np.ndarray,
    links: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
    is_named: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    in_class = np.bincount(labels)[labels]
    confirmed = links["chance"] == CONFIRMED
    # Even these have a limit, lest a backdrop that passes for a leaf chain a class together.
    most = np.maximum(in_class // 3, _MOST_SHOTS)
    groups = pack_linked(known, links[confirmed], most, least_chance=0)
    both_named = is_named[links["first"]] & is_named[links["second"]]
    largest = _largest_block(in_class).clip(max=_MOST_SHOTS)
    groups = average_linkage(groups, links[~both_named], largest, _ONE_LEAF)
    largest = _largest_block(np.bincount(strata)[strata])
    return groups, pack_linked(groups, links, largest, _ONE_BLOCK)


def _largest_block(in_class: np.ndarray) -> np.ndarray:
    """A block stays under a test part's share of its class, so that every part gets some."""
    return np.maximum(in_class // 7, np.minimum(in_class // 3, 8)).clip(max=_LARGEST_BLOCK)


def _method(ways: Counter[Way], groups: int, any_named: bool, any_copied: bool) -> str:
    if len(ways) == 1:
        shots = _SHOTS[next(iter(ways))]
    else:
        each = (f"{_SHOTS[way]} ({count:,} photos)" for way, count in ways.most_common())
        shots = f"handled class by class: {'; '.join(each)}"
    joined = "These and the groups that the data names" if any_named else "Together they"
    by_name = ", and by file names that mark a copy" if any_copied else ""
    return (
        f"Copies were found by cosine-transform fingerprints and SIFT keypoints{by_name}. Repeated "
        f"shots of a leaf were {shots}. {joined} gave {groups} groups, which are estimates of the "
        "leaves."
    )
