"""Seeded checks of the text kernels against the naive versions."""

import sys
import tempfile
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pyarrow as pa
import xxhash

from reducer.cleaning.dedup import NearIndex
from reducer.cleaning.dedup.buffers import Buffers
from reducer.cleaning.leaks.index import ItemIndex
from reducer.cleaning.leaks.items import items_of
from reducer.runtime.hashing import hashes_128
from reducer.runtime.spill import Scratch
from reducer.text.tokens import token_hashes
from tests.support.kernels import uncompiled
from tests.support.naive_text import jaccard, naive_overlap, naive_tokens, shingled

KERNELS = ("hashing", "tokens", "minhash", "templates", "ngrams")


@contextmanager
def uncompiled_kernels():
    """Everything that has imported one of the text kernels runs it from its source."""
    plain = {f"reducer.kernels.{name}": uncompiled(name) for name in KERNELS}
    users = [module for name, module in sys.modules.items() if name.startswith(("reducer.text", "reducer.cleaning"))]
    with ExitStack() as stack:
        for module in users:
            for name, value in list(vars(module).items()):
                if kernel := plain.get(getattr(value, "__module__", None)):
                    stack.enter_context(mock.patch.object(module, name, getattr(kernel, name)))
        yield


def _words(generator, count):
    return [f"w{generator.getrandbits(40)}" for _ in range(count)]


# Each check asserts against the naive version, and gives a result that must be the same compiled and uncompiled.


def check_hashes(generator):
    values = [generator.randbytes(generator.randrange(generator.choice([20, 300, 2200]))) for _ in range(9)]
    hashes, second = hashes_128(pa.array(values))
    assert hashes.tolist() == list(map(xxhash.xxh3_64_intdigest, values))
    return second.tolist()


def check_tokens(generator):
    parts = [*"aZ09  \n\0\x7f,.-*/%&!=()+^$_'@[{é中Я😀’–−＊", "word", "Eight888", "x" * 15, "ab-cd", " - "]
    texts = ["".join(generator.choices(parts, k=generator.randrange(generator.choice([4, 200])))) for _ in range(9)]
    operators = generator.random() < 0.7
    hashes, offsets = token_hashes(pa.array(texts), operators=operators)
    pairs = set()
    for text, found in zip(texts, np.split(hashes, offsets[1:-1]), strict=True):
        if expected := naive_tokens(text, operators):
            pairs |= set(zip(expected, found.tolist(), strict=True))
        else:
            assert len(found) <= 1
    assert len(pairs) == len(dict(pairs)) == len({value for _, value in pairs})
    return hashes.tolist()


def check_any_bytes(generator):
    """Text that is not UTF-8 has no right tokens, but must not make a kernel fail."""
    texts = [generator.randbytes(generator.randrange(80)) for _ in range(5)]
    return token_hashes(pa.array(texts), generator.choice([30, 1000]), operators=True)[0].tolist()


def check_near_duplicates(generator):
    """Under a template, whatever goes is as similar as is said, without the template, to a row that stays."""
    opening, ending = (_words(generator, generator.choice([0, 9, 30])) for _ in range(2))
    texts = [_words(generator, generator.choice([1, 2, 3, 8, 25])) for _ in range(24)]
    for text in generator.sample(texts, 6):
        texts.append(generator.choice([text, text + _words(generator, 1), text * 2]))
    buffers = generator.choice([Buffers(), Buffers(text_bytes=300, chunk_bytes=2048, held_shingles=99, gap_bytes=0)])
    index = NearIndex(Scratch(tempfile.gettempdir()), generator.choice([0.5, 0.8]), buffers)
    index.add(pa.array([" ".join(opening + text + ending) for text in texts]), np.arange(len(texts), dtype=np.uint64))
    found = index.matches()
    found = found.read(0, len(found)).tolist()
    assert sorted(template.tokens for template in index.templates) == sorted(filter(None, map(len, (opening, ending))))
    for position, matched, similarity, _ in found:
        assert abs(similarity - jaccard(shingled(texts[position]), shingled(texts[matched]))) < 1e-6
    assert {at for at, text in enumerate(texts) if text in texts[:at]} <= {match[0] for match in found}
    return found


def check_leaks(generator):
    items = [_words(generator, generator.choice([1, 4, 5, 7, 8, 9, 16, 40])) for _ in range(7)]

    def piece():
        item = generator.choice(items)
        start = generator.choice([0, 0, generator.randrange(len(item))])
        return generator.choice([item[start : start + generator.randrange(1, 30)], item, _words(generator, 2)])

    texts = [[word for _ in range(generator.randrange(5)) for word in piece()] for _ in range(20)]
    overlap = generator.choice([0.1, 0.5, 1])
    shares = [(row, at, naive_overlap(item, text)) for row, text in enumerate(texts) for at, item in enumerate(items)]
    index = ItemIndex(items_of([pa.array(map(" ".join, items))], Scratch(tempfile.gettempdir())), overlap)
    found = index.leaks(
        pa.array([" ".join(text) or None for text in texts], pa.string()), generator.choice([300, 9000])
    )
    assert sorted(set(found.tolist())) == [share for share in shares if share[2] > overlap or share[2] == 1]
    return sorted(found.tolist())


CHECKS = check_hashes, check_tokens, check_any_bytes, check_near_duplicates, check_leaks
