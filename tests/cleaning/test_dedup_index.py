"""Both indexes against naive in-memory versions, with buffers so small that every chunk boundary is crossed."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from reducer.cleaning.dedup import MATCH, ExactIndex, NearIndex, exact
from reducer.cleaning.dedup.buffers import Buffers
from reducer.cleaning.dedup.jaccard import ShingleSets
from reducer.runtime.hashing import hashes_128
from reducer.runtime.spill import Scratch, SpillArray
from tests.support import naive_text
from tests.support.naive_text import jaccard as similarity

INDEXES = {"exact": ExactIndex, "near": partial(NearIndex, similarity=0.7)}
TINY = Buffers(
    text_bytes=4096, chunk_bytes=1024, bucket_bytes=8 * 37, checked_pairs=97, held_shingles=2000, gap_bytes=0
)


@pytest.fixture
def scratch(tmp_path):
    return Scratch(str(tmp_path))


def listed(spilled):
    return spilled.read(0, len(spilled))[["position", "matched", "similarity"]].tolist()


def matches(index, texts, **options):
    index.add(pa.array(texts, pa.string()), np.arange(len(texts), dtype=np.uint64))
    return listed(index.matches(**options))


def fresh_words(rng, count):
    return [f"w{rng.getrandbits(40)}" for _ in range(count)]


def edited(rng, text, edits):
    text = list(text)
    for word in fresh_words(rng, edits):
        text[rng.randrange(len(text))] = word
    return text


def family_texts(count, seed=0, template_words=30):
    """Originals, copies, edits of edits, texts that share boilerplate, and nulls."""
    rng = random.Random(seed)
    boilerplate, texts = fresh_words(rng, template_words), []
    for _ in range(count):
        if texts and rng.random() < 0.6:
            texts.append(edited(rng, rng.choice(texts), rng.choice([0, 1, 1, 2])))
        else:
            texts.append(rng.choice([[], boilerplate]) + fresh_words(rng, rng.choice([1, 2, 3, 10, 20, 60])))
    return [" ".join(text) if rng.random() < 0.97 else None for text in texts]


def shingled(text):
    return naive_text.shingled(text.split())


def test_exact_matches_are_those_of_a_dictionary(scratch):
    texts = [*family_texts(3000), "", "", "A", "a"]
    first = {}
    expected = [
        (at, first[text], 1.0) for at, text in enumerate(texts) if first.setdefault(text, at) != at and text is not None
    ]
    assert matches(ExactIndex(scratch), texts) == expected


def test_values_that_share_half_of_their_hash_are_told_apart(scratch, monkeypatch):
    monkeypatch.setattr(exact, "hashes_128", lambda values: (0, hashes_128(values)[1]))
    assert matches(ExactIndex(scratch), list("abcbca")) == [(3, 1, 1.0), (4, 2, 1.0), (5, 0, 1.0)]


@pytest.mark.parametrize("threshold", [0.1, 0.5, 0.8, 1.0])
def test_a_row_goes_only_for_a_similar_earlier_row_that_stays(scratch, threshold):
    texts = family_texts(800, template_words=0)
    found = matches(NearIndex(scratch, threshold), texts)
    sets = {at: shingled(text) for at, text in enumerate(texts) if text}
    dropped = [position for position, *_ in found]
    assert dropped == sorted(set(dropped))
    for position, matched, reported in found:
        assert matched < position and matched not in dropped
        assert similarity(sets[position], sets[matched]) >= threshold
        assert reported == pytest.approx(similarity(sets[position], sets[matched]))
    staying = []
    for one in sets.values():
        if all(similarity(one, other) < threshold for other in staying):
            staying.append(one)
    assert len(found) >= 0.98 * (len(sets) - len(staying)) > 50


@pytest.mark.parametrize("kind", INDEXES)
@pytest.mark.parametrize("interleaved", [False, True])
def test_batches_threads_shards_and_buffers_change_nothing(kind, interleaved, scratch, tmp_path):
    texts, rng = pa.array(family_texts(1500)), np.random.default_rng(1)
    numbers = np.arange(len(texts), dtype=np.uint64)
    positions = numbers // 400 << 40 | numbers % 400
    whole = INDEXES[kind](scratch)
    whole.add(texts, positions)
    expected = listed(whole.matches())

    order = rng.permutation(len(texts)) if interleaved else np.arange(len(texts))
    batches = [np.sort(batch) for batch in np.split(order, np.sort(rng.integers(0, len(texts), 40)))]
    shards = [INDEXES[kind](Scratch(str(tmp_path), shared=True), buffers=TINY) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        add = lambda at: shards[at % 3].add(texts.take(batches[at]), positions[batches[at]])  # noqa: E731
        list(pool.map(add, rng.permutation(len(batches))))
    merged = INDEXES[kind](scratch, buffers=TINY)
    for shard in shards:
        merged.absorb(pickle.loads(pickle.dumps(shard)))
    assert listed(merged.matches(threads=3)) == expected != []


@pytest.mark.parametrize("kind", INDEXES)
def test_rows_that_are_gone_are_neither_reported_nor_matched(kind, scratch):
    texts = family_texts(900)
    gone = SpillArray(scratch, MATCH)
    gone.append(np.array([(at, 0, 1, 0) for at in range(900) if at % 3 == 0 or 300 < at < 700], MATCH))
    absent = {position for position, *_ in listed(gone)}
    expected = matches(INDEXES[kind](scratch), [None if at in absent else text for at, text in enumerate(texts)])
    assert matches(INDEXES[kind](scratch, buffers=TINY), texts, gone=gone) == expected != []


@pytest.mark.parametrize("kind", INDEXES)
@pytest.mark.parametrize("texts", [[], [None], [None, None], ["alone"]])
def test_nothing_to_compare_gives_no_matches(kind, texts, scratch):
    assert matches(INDEXES[kind](scratch), texts) == []


def test_short_texts_are_compared_whole_and_blank_ones_not_at_all(scratch):
    texts = [
        "yes",
        "no",
        "yes no",
        "no yes",
        "",
        " ",
        "",
        " ",
        "?",
        "!",
        "😀",
        "😡",
        "是",
        "否",
        "YES!",
        "Yes, no",
        "?",
        "是",
    ]
    assert matches(NearIndex(scratch, 0.8), texts) == [(14, 0, 1.0), (15, 2, 1.0), (16, 8, 1.0), (17, 12, 1.0)]


def test_a_repeated_word_is_one_shingle_however_often_it_comes(scratch):
    assert matches(NearIndex(scratch, 0.8), ["ha ha ha", "ha ha", "ha " * 9]) == [(2, 0, 1.0)]


def test_many_distinct_short_texts_all_stay(scratch):
    # 300,000 hashes of 32 bits hold about ten colliding pairs.
    assert matches(NearIndex(scratch, 0.8), [f"item {number}" for number in range(300_000)]) == []


@pytest.mark.parametrize(("first", "joiner"), [(0x4E00, ""), (0x3041, ""), (0x0E01, ""), (0x0430, " "), (0x0628, " ")])
def test_an_edited_copy_is_found_in_any_script(first, joiner, scratch):
    rng = random.Random(first)
    letters = [chr(first + step) for step in range(18)]
    one, other = (["".join(rng.choices(letters, k=4 if joiner else 1)) for _ in range(80)] for _ in range(2))
    texts = [joiner.join(text) for text in (one, other, [*one[:40], "x", *one[40:]])]
    assert [found[:2] for found in matches(NearIndex(scratch, 0.8), texts)] == [(2, 0)]


def test_a_chain_of_edits_loses_only_rows_near_one_that_stays(scratch):
    text = fresh_words(random.Random(2), 1200)
    # Windows 1 step apart have a similarity of 0.90, and 2 steps apart of 0.82.
    chain = [" ".join(text[at : at + 102]) for at in range(0, 1000, 5)]
    found = matches(NearIndex(scratch, 0.85), chain)
    assert all(matched == position - 1 for position, matched, _ in found)
    assert not {position for position, *_ in found} & {matched for _, matched, _ in found}
    assert len(found) >= 97


def test_very_long_texts_are_compared_exactly(scratch):
    rng = random.Random(3)
    text = fresh_words(rng, 20_000)
    texts = [" ".join(version) for version in (text, edited(rng, text, 300), text[:17_000], text[:12_000], text)]
    found = matches(NearIndex(scratch, 0.75), texts)
    assert [match[:2] for match in found] == [(1, 0), (2, 0), (4, 0)]
    for position, _, reported in found:
        # But for collisions of 32-bit hashes, of which 20,000 shingles have 0.05.
        assert reported == pytest.approx(similarity(shingled(texts[0]), shingled(texts[position])), abs=1e-4)
    assert matches(NearIndex(scratch, 0.75, Buffers(text_bytes=20_000)), texts) == found


@pytest.mark.parametrize(("edits", "dropped"), [(0, 2999), (1, 2999), (20, 0)])
def test_a_crowd_costs_a_bounded_number_of_checks_a_row(edits, dropped, scratch, monkeypatch):
    rng, checks, links = random.Random(4), [], ShingleSets.links
    monkeypatch.setattr(ShingleSets, "links", lambda *given: checks.append(len(given[1])) or links(*given))
    common = fresh_words(rng, 200)
    texts = [" ".join(edited(rng, common, edits)) for _ in range(3000)]
    assert len(matches(NearIndex(scratch, 0.8), texts)) == dropped
    assert sum(checks) < 20 * len(texts)  # All pairs would be 1,500 a row.


def test_near_copies_are_found_among_texts_that_share_boilerplate(scratch):
    rng = random.Random(5)
    common = fresh_words(rng, 120)
    originals = [common + fresh_words(rng, 40) for _ in range(1000)]
    copies = [[*text[:-2], *fresh_words(rng, 2)] for text in originals]
    found = matches(NearIndex(scratch, 0.8), [" ".join(text) for text in originals + copies])
    assert all(matched == position - 1000 for position, matched, _ in found)
    assert len(found) >= 980


def test_indexes_for_different_similarities_do_not_merge(scratch):
    with pytest.raises(ValueError, match="same similarity"):
        NearIndex(scratch, 0.8).absorb(NearIndex(scratch, 0.7))
