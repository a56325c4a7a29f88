"""Examples, CSV, raw bytes, images and sound."""

import gzip
import io
import itertools
import zlib
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, PngImagePlugin
from recorder import case, rand
from text_cases import longs, texts

NONE = texts([])
Shape = tf.TensorShape


def feature(values: Any) -> Any:
    made = tf.train.Feature()
    if values is not None:
        kinds = {"f": made.float_list, "i": made.int64_list, "S": made.bytes_list}
        chosen = kinds[np.asarray(values).dtype.kind]
        chosen.SetInParent()
        chosen.value.extend(values)
    return made


def example(lists: dict[str, Any] | None = None, **features: Any) -> bytes:
    made = tf.train.SequenceExample()
    for name, values in features.items():
        made.context.feature[name].CopyFrom(feature(values))
    for name, steps in (lists or {}).items():
        made.feature_lists.feature_list[name].feature.extend(map(feature, steps))
    return bytes(made.SerializeToString(deterministic=True))


def examples() -> None:
    full = example(s=[b"a", b""], d=[1.5, 2.0], v=[1, -2, 3, 4], r=[7], other=[1])
    unpacked = b"\n\x0d\n\x0b\n\x01r\x12\x06\x1a\x04\x08\x01\x08\x02"
    records = [full, b"", full + example(s=[b"later"]), example(s=None, d=None), unpacked]
    wrong = [
        example(d=[1.0]),
        example(d=[1, 2]),
        example(v=[1]),
        example(s=[1]),
        full[:-1],
        b"text",
    ]
    wrong += [example(d=[]), example(s=[]), b"\x10\x01" + full]
    dense = {"dense_shapes": [Shape([2]), Shape([None, 2])], "sparse_types": [tf.string]}
    types = {"Tdense": [tf.float32, tf.int64]}
    ragged = {"ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32], "num_sparse": 1}

    def parse(serialized: Any, default: Any = (8.0, 9.0)) -> None:
        inputs = [texts(serialized), NONE, ["s"], ["d", "v"], ["r"], default, longs(-1)]
        case("ParseExampleV2", *inputs, inferred=types, **dense, **ragged)

    for serialized in (records, [], full, b"", [[full]], *([record] for record in wrong)):
        parse(serialized)
    parse([full, b""], default=np.float32([]))
    parse([full], default=[1.0])
    defaults = [[8.0, 9.0], longs(-1)]
    inputs = [texts(records), NONE, "s", "d", "v", *defaults]
    case("ParseExample", *inputs, lists=[1, 2, 2], inferred=types, **dense)
    keys = {"num_sparse": 1, "sparse_keys": ["s"], "dense_keys": ["d", "v"]}
    for record in (full, b"", wrong[0]):
        case("ParseSingleExample", texts(record), *defaults, inferred=types, **keys, **dense)

    full = example(
        {"s": [[b"a"], [b"b", b"c"]], "d": [[1, 2], [3, 4]], "r": [[1.0], None]}, c=[1.0]
    )
    short = example({"d": [[5, 6]], "s": [[b"x"], None]}, x=[3, 4], y=[b"z"])
    shapes = {
        "context_sparse_types": [tf.int64],
        "context_dense_shapes": [Shape([])],
        "feature_list_sparse_types": [tf.string],
        "feature_list_dense_types": [tf.int64],
        "feature_list_dense_shapes": [Shape([2])],
    }
    counts = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
    ragged = {
        "context_ragged_value_types": [tf.string],
        "context_ragged_split_types": [tf.int64],
        "feature_list_ragged_value_types": [tf.float32],
        "feature_list_ragged_split_types": [tf.int32],
    }
    common: dict[str, Any] = {"inferred": {"Tcontext_dense": [tf.float32]}, **shapes}
    odd = [
        [example({"d": [[1]]})],
        [example({"d": [None]})],
        [example({"d": []}, c=None)],
        [b"text"],
    ]
    for batch, optional in itertools.product(
        ([full, short], [short, b""], [], *odd), (False, True)
    ):
        inputs = [texts(batch), NONE, ["x"], ["c"], ["y"], ["s"], ["d"], ["r"], [optional], 9.0]
        case("ParseSequenceExampleV2", *inputs, **common, **counts, **ragged)
    inputs = [texts(full), NONE, ["x"], ["c"], NONE, ["s"], ["d"], NONE, [False], 9.0]
    case("ParseSequenceExampleV2", *inputs, **common, **counts)
    for missing in ([], ["d"]):
        keys = {
            f"{part}_keys": [key]
            for part, key in zip(
                ("context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense"),
                "xcsd",
                strict=True,
            )
        }
        keys["feature_list_dense_missing_assumed_empty"] = missing
        case(
            "ParseSequenceExample",
            texts([full, b""]),
            NONE,
            9.0,
            Ncontext_dense=1,
            **keys,
            **common,
            **counts,
        )
        for record in (full, short, b""):
            inputs = [texts(record), texts(missing), *"xcsd", 9.0, ""]
            case("ParseSingleSequenceExample", *inputs, lists=[1] * 5, **common)


def decoding() -> None:
    lines = [
        "1,2.5,a",
        ' 1 ,,"a,""b"""',
        "1,NA,",
        '\n1,2,""',
        '1,2,a"',
        '1,2,"a',
        '1,2,"a"b',
        "1,2,a\n",
    ]
    for line in [*lines, ",2,a", "1.5,2,a", "1,2", "1,2,a,b", "", '"1","2",', '1,2,"']:
        case("DecodeCSV", [line], longs([]), 7.0, ["x"], na_value="NA")
    case(
        "DecodeCSV",
        [['a;"b;c;d'], [";;;"]],
        "x",
        "y",
        field_delim=";",
        use_quote_delim=False,
        select_cols=[1, 3],
    )
    case("DecodeCSV", "1,2", 0, 0, select_cols=[1, 0])
    case("DecodeCSV", "1", [0, 0])
    data = texts([b"\x3f\x00\x00\x3f\x40\x01\x02\x40", b"\x00" * 8])
    for dtype, little in itertools.product(
        (tf.int16, tf.half, tf.complex64, tf.uint8), (False, True)
    ):
        case("DecodeRaw", data, out_type=dtype, little_endian=little)
    for data in (["ab", "abcd"], ["abc"], ["", ""], NONE, "ab"):
        case("DecodeRaw", data, out_type=tf.int16)
    for length, little in itertools.product((0, 3, 4), (False, True)):
        case(
            "DecodePaddedRaw",
            ["abc", "", "abcdef"],
            length,
            out_type=tf.int16,
            little_endian=little,
        )
    packed = {"ZLIB": zlib.compress(b"abc" * 9), "GZIP": gzip.compress(b"abc", mtime=0), "": b"abc"}
    for kind, data in packed.items():
        for variant in (
            data,
            data[:-3],
            data * 2,
            data + b"some trailing text",
            b"",
            b"not packed at all",
        ):
            case("DecodeCompressed", texts(variant), compression_type=kind)
    for value in (np.float32([[1, 2]]), texts([b"a", b""]), np.int64(3), np.bool_([]), texts(b"a")):
        case("SerializeTensor", value)
        serialized = texts(tf.io.serialize_tensor(value).numpy())
        case("ParseTensor", serialized, out_type=tf.as_dtype(value.dtype))
    case("ParseTensor", serialized, out_type=tf.float32)
    case("ParseTensor", "text", out_type=tf.float32)


def picture(mode: str, height: int, width: int) -> Any:
    generator = np.random.default_rng(height * width)
    return Image.fromarray(generator.integers(0, 256, (height, width, 4), np.uint8)).convert(mode)


def saved(image: Any, kind: str, **options: Any) -> Any:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return texts(file.getvalue())


def images() -> None:
    indexed = picture("RGB", 2, 3).quantize(4)
    files = [saved(picture(mode, 2, 3), "PNG") for mode in ("1", "L", "LA", "RGB", "RGBA")]
    files += [saved(indexed, "PNG"), saved(indexed, "PNG", transparency=1)]
    files += [texts(tf.io.encode_png(rand(1, 2, 4, dtype=np.uint16) * 7001).numpy())]
    for file, channels in itertools.product(files, (0, 1, 3, 4)):
        case("DecodePng", file, channels=channels, dtype=tf.uint16 if channels == 1 else tf.uint8)
    for name, body in (
        (b"gAMA", (45455).to_bytes(4)),
        (b"gAMA", (100000).to_bytes(4)),
        (b"sRGB", b"\0"),
    ):
        chunks = PngImagePlugin.PngInfo()
        chunks.add(name, body)
        case("DecodePng", saved(picture("RGB", 4, 6), "PNG", pnginfo=chunks), channels=1)
    for mode, channels in itertools.product(("RGB", "RGBA"), (0, 1, 3, 4)):
        case("DecodeBmp", saved(picture(mode, 2, 3), "BMP"), channels=channels)
    moving = saved(
        indexed, "GIF", save_all=True, append_images=[indexed.rotate(180)], transparency=0
    )
    kinds = [
        files[3],
        saved(indexed, "GIF"),
        moving,
        saved(picture("RGB", 1, 1), "BMP"),
        texts(b"a.png"),
    ]
    for file in kinds:
        for op in ("DecodeGif", "DecodeJpeg", "DecodeBmp", "DecodeImage"):
            case(op, file)
        case("DecodeImage", file, dtype=tf.float32, expand_animations=False)
    case("DecodePng", texts(files[3].item()[:-20]))

    def jpeg(mode: str = "RGB", size: tuple[int, int] = (3, 19), **options: Any) -> Any:
        return saved(picture(mode, *size), "JPEG", optimize=True, quality=40, **options)

    for file in (
        jpeg(subsampling=0),
        jpeg(subsampling=1),
        jpeg("L"),
        jpeg("CMYK"),
        jpeg(keep_rgb=True),
    ):
        case("DecodeJpeg", file)
    case("DecodeJpeg", jpeg(size=(17, 5), progressive=True, restart_marker_blocks=1))
    file = jpeg()
    for options in (
        {"channels": 1},
        {"channels": 4},
        {"dct_method": "INTEGER_ACCURATE"},
        {"fancy_upscaling": False},
    ):
        case("DecodeJpeg", file, **options)
    for ratio in (2, 4, 8):
        case("DecodeJpeg", file, ratio=ratio)
    for window in ([1, 3, 2, 9], [0, 16, 2, 3], [0, 0, 4, 1]):
        case("DecodeAndCropJpeg", file, window)
    case("DecodeJpeg", texts(file.item()[:-20]))
    case("DecodeJpeg", texts(file.item()[:-2]), try_recover_truncated=True)
    case("ExtractJpegShape", file, output_type=tf.int64)


def sounds() -> None:
    audio = np.float32([[0, 1], [-1, 0.3], [2, -1e-5], [-0.5, 1.5 / 32768]])
    for rate in (8000, 0):
        case("EncodeWav", audio, rate)
    case("EncodeWav", audio[0], 8000)
    file = tf.audio.encode_wav(audio, 8000).numpy()
    for channels, samples in ((-1, -1), (1, 2), (3, 6), (-2, 1)):
        case("DecodeWav", texts(file), desired_channels=channels, desired_samples=samples)
    chunks = (file[:12] + b"JUNK\2\0\0\0ab" + file[12:], file + b"LIST\2\0\0\0ab")
    for variant in (*chunks, file[:-1], file[:36], file[:34] + b"\x08" + file[35:], b"text"):
        case("DecodeWav", texts(variant))


FAMILIES = [examples, decoding, images, sounds]
