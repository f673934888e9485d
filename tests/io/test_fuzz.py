"""Mutated files give a valid result or a one-line error.

THETALINK_FUZZ sets the rounds for each seed.
"""

import os
import random
import traceback
from functools import partial

import numpy as np
import pytest

from thetalink._io.formats.delimited import TextBlock
from thetalink._io.tables.rows import RowBlock

ROUNDS = int(os.environ.get("THETALINK_FUZZ", 60))
SEEDS = [
    ("id,a,b,c\np,1,0,1\nq,0,1,1\nr,1,1,0\ns,0,0,1\n", "bits", {}),
    ('"","a","b"\r\n"1","0","1"\r\n"2","1","0"\r\n"3","1","1"\r\n', "bits", {}),
    ("Title\na\tb\tc\t\n1\t5\t0\t2\n2\t0\t3\t1\nTotal\t5\t3\t3\n", "bits", {"missing": "drop"}),
    ("k;a;b\np;True;False\nq;False;True\nr;True;True\n", "bits", {"items_in": "columns"}),
    ('k,a,b,c\n"p, ""q""",12,0,307\nr,0,65536,1\ns,"0",99999999,0\n', "numbers", {}),
    ("1 0 1\n0 1 1\n1 1 0\n", "bits", {"missing": "absent", "drop": [1]}),
    (
        'Gene,Non-unique Gene name,Annotation,x,y\ng,,"a, b",t_1,\n'
        'h,,c,0,locus_0002\ni,,d,"absence","locus_0003"\n',
        "bits",
        {},
    ),
    ("x;y;kind\n1,5;2;a\n-3;4,25;b\n0;1e3;a\n", "numbers", {}),
    ("i,f,n\na,x,1\na,y,2\nb,x,3\n", "bits", {"item_column": "i", "feature_column": "f"}),
    ("a,x,1\na,y,0\nb,x,3\n", "bits", {"format": "long", "value_column": 2}),
    ("milk,tea\nbread\ntea,jam,milk\n", "bits", {"format": "baskets"}),
    (",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\n", "distances", {}),
    ("3\na\nb 1\nc 2 3\n", "distances", {}),
    ("a\ta\t100\na\tb\t98.5\nb\tc\t80\n", "similarities", {"missing": "farthest"}),
    (">a\n0101\n10\n>b\n001111\n", "bits", {}),
    ("2 6\na 0101\nb 0011\n10\n11\n", "bits", {}),
    ('id,fp\na,"[0, 1.5]"\nb,[1 0]\n', "numbers", {}),
    ("#FILE\tNUM_FOUND\tx\ty\na\t1\t99;98\t.\nb\t1\t.\t100\n", "bits", {}),
    ("label\tGroup\tnumOtus\tx\ty\n3\ta\t2\t0\t4\n3\tb\t2\t1\t0\n", "bits", {}),
    ("id,a,b\np,on,off\nq,off,on\nr,on,on\n", "bits", {"present": "on"}),
    ("#FPS1\n#num_bits=12\n0100\ta\n8103\tb\n", "bits", {}),
    ("%%MatrixMarket matrix coordinate integer general\n3 3 2\n1 1 1\n2 3 4\n", "bits", {}),
]
TOKENS = [
    *'0129,;\t "\n\r#.-+en?x\0é\xa0\x0b\x1c٣',
    "NA",
    "1e999",
    "1e308",
    "9" * 30,
    "Total",
    "id",
    '""',
    "\n\n",
]


def mutate_content(rng, content):
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start = rng.randrange(len(content) + 1)
        stop = min(start + rng.choice([0, 0, 1, 1, 3, 12, 99]), len(content))
        replacement = rng.choice(["", content[start:stop] * 2, *[rng.choice(TOKENS)] * 3])
        content = content[:start] + replacement + content[stop:]
    return content


def get_outcome(read):
    try:
        result = read()
    except ValueError as error:
        message, cause = str(error), error.__context__
    else:
        data = np.asarray(result.data)
        assert result.names is None or len(result.names) == len(data)
        assert result.feature_names is None or len(result.feature_names) == data.shape[1]
        assert np.isfinite(data).all()
        assert "\n" not in result.summary
        return data.tolist(), result.names, result.feature_names
    assert "\n" not in message
    # The innermost traceback entry must be a `raise` statement, not a failed operation.
    while isinstance(cause.__context__, ValueError) and str(cause.__context__) in message:
        cause = cause.__context__
    assert traceback.extract_tb(cause.__traceback__)[-1].line.startswith("raise"), message
    return message


@pytest.mark.parametrize("seed", range(len(SEEDS)))
def test_bulk_conversion_agrees_with_csv_module(read_content, monkeypatch, seed):
    original, kind, options = SEEDS[seed]
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        content = mutate_content(rng, original)
        print("FILE", repr(content))
        read = partial(read_content, content, kind, **options)
        actual = get_outcome(read)
        with monkeypatch.context() as patch:
            patch.setattr(TextBlock, "read_numbers", RowBlock.read_numbers)
            patch.setattr(TextBlock, "read_column", RowBlock.read_column)
            assert actual == get_outcome(read)
