"""Strings, patterns, Unicode, hashes and feature crosses."""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf
from recorder import INF, NAN, bf16, case, count, rand

TEXTS = [b"", b"  Ab c\x0b", "ΑΣ é€😀ß".encode(), b"a,b,,c,", b"\xffa\x00B\xe2\x82"]
GRID = [["a", "b", "c"], ["", "e", "f"]]


def longs(values: Any) -> Any:
    return np.array(values, np.int64)


def texts(values: Any) -> Any:
    return np.array(values, object)


def formats() -> None:
    reals = [0.5, -1e-7, 123456800.0, NAN, -INF, -0.0, 999999.5, 0.0001, 1e30]
    values = [reals, np.float64([2.5, 1e100]), np.float16([0.1]), np.complex64([1 - 2j])]
    styles: list[dict[str, Any]] = [
        {},
        {"precision": 0, "fill": "#"},
        {"shortest": True},
        {"shortest": True, "precision": 3, "fill": "#"},
        {"scientific": True, "precision": 2, "fill": "+"},
        {"width": 11, "fill": "0"},
        {"width": 11, "fill": "-"},
        {"fill": "x"},
        {"scientific": True, "shortest": True},
    ]
    for x, style in itertools.product([*values, np.int8([-3, 65]), [True], ["ab"]], styles):
        case("AsString", x, **style)
    case("AsString", np.uint64([2**64 - 1]), fill="+")
    shown = [
        reals,
        [0.3333333],
        np.float64([0.333333333333, 1e22]),
        np.float16([0.1]),
        np.array([0.1], bf16),
    ]
    shown += [np.complex64([1 - 2j, 3]), np.int8([65]), np.uint8([65]), [True], rand(2, 0)]
    for x in [*shown, "a\"'\n\x01\\", texts(TEXTS), 7]:
        case("StringFormat", x, template="<%s>", summarize=-1)
    for summarize in (0, 1, 2):
        case("StringFormat", count(3, 2, 5, dtype=np.int32), summarize=summarize)
    case("StringFormat", 1, [2], template="{} and {}", placeholder="{}")
    case("StringFormat", 1, template="%s %s")
    words = " 1 |+1|-0|1e5|.5|1.|-Infinity|nan(1)|1e400|1e-50|0x1.8p1|-0x|1f||+-1|1 2|4294967296|-1"
    for word, dtype in itertools.product(words.split("|"), ("float32", "int32", "uint64")):
        case("StringToNumber", word, out_type=tf.as_dtype(dtype))


def strings() -> None:
    for op, encoding in itertools.product(("StringLower", "StringUpper"), ("", "utf-8", "latin")):
        case(op, texts(TEXTS), encoding=encoding)
    case("StringStrip", texts(TEXTS))
    for pad in (False, True):
        case("EncodeBase64", texts(TEXTS), pad=pad)
    for text in (
        "",
        "YQ",
        "YQ==",
        "YQ=",
        "YWI=",
        "YR",
        "Y",
        "_-8",
        "+/8=",
        "Y Q=",
        "====",
        "YQ==YQ==",
    ):
        case("DecodeBase64", text)
    for unit in ("BYTE", "UTF8_CHAR"):
        case("StringLength", texts(TEXTS), unit=unit)
        for pos, length in itertools.product((-11, -4, -1, 0, 2, 4, 10, 11), (-1, 0, 2, 20)):
            case("Substr", "é€😀a", pos, length, unit=unit)
    case("Substr", ["abc", "def"], [[0], [1], [2]], [[1], [2], [1]])
    case("Substr", "abc", longs([0, 1]), longs([2, 2]))
    case("Substr", [[["abc", "d"]]], [0, 1], [1, 1])
    case("Substr", ["a", "b"], [0, 0, 0], [1, 1, 1])
    case("Substr", ["a"], 0, [1])
    for separator in ("", ",", ", ", ",,"):
        for skip in (False, True):
            case("StringSplit", texts(TEXTS), separator, skip_empty=skip)
        for limit in (-1, 1, 2):
            case("StringSplitV2", texts(TEXTS), separator, maxsplit=limit)
    case("StringSplit", "a b", " ")
    case("StringSplitV2", texts([]), " ")
    case("StringJoin", GRID, "x", GRID, separator="-")
    case("StringJoin", GRID, ["x"])
    for axes in (0, [-1], [0, 1], [1, 0], [], [2], [0, 0]):
        case("ReduceJoin", GRID, axes, separator="-", keep_dims=axes == [-1])
    case("ReduceJoin", np.empty((2, 0), object), 1)
    for ids, segments in (
        ([1, 1], 3),
        ([[1, 0, 1], [0, 2, 0]], 3),
        ([0, 2], 2),
        ([-1, 0], 2),
        ([0], 2),
    ):
        case("UnsortedSegmentJoin", GRID, ids, segments, separator="-")
    case("UnsortedSegmentJoin", ["", "", "a", "", "b"], [0] * 5, 1, separator="-")
    pads = {"separator": " ", "left_pad": "<", "right_pad": ">"}
    for widths, pad, short in itertools.product(([1, 2], [4], [], [0]), (-1, 0, 1), (False, True)):
        attrs = {"ngram_widths": widths, "pad_width": pad, "preserve_short_sequences": short}
        case("StringNGrams", list("abcd"), longs([0, 3, 3, 4]), **pads, **attrs)
    for data, splits in ((texts([]), [0, 0]), (["a"], [0, 2]), (["a", "b"], [1, 2])):
        attrs = {"ngram_widths": [2], "pad_width": -1, "preserve_short_sequences": False}
        case("StringNGrams", data, splits, **pads, **attrs)


def patterns() -> None:
    subjects = texts(["a1_ é٣\x0b\n{b}", "ABba-]&", "", b"\xffaa"])
    accepted = r"""\d \W+ \s \b \B a* a*? (?i)b ^|$ (?m)$ . (?s).+ \pL \p{^Latin} \PN [^\w\s] []a]
        [a-] [\d-x] [a&&b] [[a] [[:upper:]] [[:^alpha:]] {b} a{,2} a{2} a{1,} \Qa-]\E
        \141 \x{e9} \<a \C (?P<n>a)|b
        (?U)a+ \Aa a\z a| [!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\'] \p{C} (?i)\W a{02} (?i:A)a"""
    refused = (
        r"( a) [a a** a++ \1 (?=a) (?x)a \e \Z a{1001} a{2,1} [b-a] * \p{Nope} [[:no:]] \u0041"
    )
    for pattern in [*accepted.split(), *refused.split(), "", "\\"]:
        case("StaticRegexReplace", subjects, pattern=pattern, rewrite=r"<\0>")
    for rewrite, everywhere in itertools.product((r"\2\1$1\\", r"\3", r"x\ny"), (False, True)):
        case("RegexReplace", subjects, "(a)(1)?", rewrite, replace_global=everywhere)
    for pattern in ("a|ab", ".*", "a)(b"):
        case("RegexFullMatch", ["ab", "a\n", ""], pattern)
        case("StaticRegexFullMatch", ["ab", "a\n", ""], pattern=pattern)
    case("RegexFullMatch", "a", ["a"])


def unicode() -> None:
    modes = ("strict", "replace", "ignore")
    for errors, controls in itertools.product(modes, (False, True)):
        attrs = {
            "input_encoding": "UTF-8",
            "errors": errors,
            "replace_control_characters": controls,
        }
        case("UnicodeDecodeWithOffsets", texts(TEXTS), **attrs)
        case("UnicodeTranscode", texts(TEXTS[:4]), output_encoding="UTF-16-BE", **attrs)
    encoded = [
        b"\xff\xfea\x00\x3d\xd8\x00\xde\x3d\xd8",
        b"\x00\x00\xfe\xff\x00\x00\x00a\x00",
        b"\xe9a",
    ]
    for name in (
        "UTF-16",
        "utf_16_le",
        "UTF-32",
        "UTF-32-BE",
        "US ASCII",
        "latin1",
        "cp1252",
        "no",
    ):
        case("UnicodeDecodeWithOffsets", texts(encoded), input_encoding=name)
    for name in ("Shift_JIS", "EUC-JP", "GBK", "KOI8-R"):
        case("UnicodeDecodeWithOffsets", texts("aЖb".encode(name)), input_encoding=name)
    case(
        "UnicodeDecode", texts(b"\xed\xa0\x80\xf4\x90"), input_encoding="utf8", replacement_char=63
    )
    for errors, code in itertools.product(modes, (0x1F600, 0xD800, 0xFFFE, 0xFDD0, 0x110000, -1)):
        for name in ("UTF-8", "UTF-32-BE"):
            attrs = {"errors": errors, "output_encoding": name, "replacement_char": 63}
            case("UnicodeEncode", [97, code], longs([0, 0, 2]), **attrs)
    for splits in ([0, 2], [1, 1]):
        case("UnicodeEncode", [97], splits, output_encoding="UTF-8")
    case("UnicodeScript", [-1, 0xD800, 0x110000, *range(1, 0x3200, 251), 0x1F600, 0x20000])


def hashes() -> None:
    lengths = (0, 1, 2, 192, 3, 4, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 200)
    words = texts([bytes(97 + i * n % 26 for i in range(n)) for n in lengths] + [b"\xff\xfe\x80"])
    for op in ("StringToHashBucket", "StringToHashBucketFast"):
        case(op, words, num_buckets=2**63 - 1)
    case("StringToHashBucketStrong", words, num_buckets=1000, key=[1, -2])
    case("StringToHashBucketStrong", "a", num_buckets=1000, key=[1])
    for data in (GRID, ["a", "b"], rand(2, 3), rand(2, 0), 1.0):
        case("Fingerprint", data, "farmhash64")
    case("Fingerprint", [1], "md5")

    indices, shape = longs([[0, 0], [0, 1], [2, 0]]), longs([3, 2])
    sparse = [indices, indices, ["a", "b", "c"], longs([1, -2, 2**40]), shape, shape]
    words, numbers = [["x", "y"]] * 3, longs([[7]] * 3)
    for dense in ([], [words, numbers], [GRID]):
        layout: dict[str, Any] = {"lists": [2, 2, 2, len(dense)], "inferred": {"N": 2}}
        for dtype, buckets in ((tf.string, 0), (tf.int64, 0), (tf.int64, 100)):
            attrs = {
                "hashed_output": dtype == tf.int64,
                "num_buckets": buckets,
                "hash_key": 95688829747,
            }
            case(
                "SparseCross",
                *sparse,
                *dense,
                out_type=dtype,
                internal_type=tf.int64,
                **attrs,
                **layout,
            )
        case("SparseCrossV2", *sparse, *dense, "+", **layout)
        case("SparseCrossHashed", *sparse, *dense, longs(0), False, longs([1, 2]), **layout)
    layout["lists"] = [2, 2, 2, 1]
    case("SparseCrossHashed", *sparse, words, longs(1000), True, longs([1, 2]), **layout)
    for dtype, splits in itertools.product((tf.string, tf.int64), ([0, 2, 2, 3], [0, 3])):
        case(
            "RaggedCross",
            *[longs([4, 5, 6]), splits, indices, ["a", "b", "c"], shape, words],
            lists=[1] * 6,
            inferred={"ragged_values_types": [tf.int64]},
            input_order="DRS",
            hashed_output=dtype == tf.int64,
            num_buckets=0,
            hash_key=5,
            out_values_type=dtype,
            out_row_splits_type=tf.int32,
        )


FAMILIES = [formats, strings, patterns, unicode, hashes]
