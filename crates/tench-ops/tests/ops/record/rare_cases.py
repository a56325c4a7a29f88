"""Cases for composed ops, samplers, random crops and pools, and the JPEG encoder."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from recorder import case, count, rand, shuffled, twin_case

raw = tf.raw_ops


def fresh_case(op: str, *inputs: Any, **attrs: Any) -> None:
    """Records the first run of a node: setting the seed drops the kernels that eager mode keeps."""
    tf.random.set_seed(0)
    case(op, *inputs, **attrs)


def _under_xla(op: str, **arguments: Any) -> Any:
    return tf.function(lambda: getattr(raw, op)(**arguments), jit_compile=True, autograph=False)()


def _convolutions() -> None:
    same = {"strides": [1, 2, 1, 1], "padding": "SAME"}
    x, w = rand(2, 4, 3, 2), rand(2, 2, 2, 3)
    case("Conv", x, w, **same)
    case("Conv", rand(2, 1, 3, 3, 2), w, batch_dims=2, dilations=[1, 1, 2, 1], **same)
    case(
        "Conv",
        x,
        w,
        strides=[1] * 4,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 0, 0, 2, 0, 0],
    )
    case("Conv", x[0], w[0], strides=[1] * 3, padding="SAME")
    grouped = rand(2, 2, 1, 4)
    twin_case("Conv", x, grouped, answer=tf.nn.conv2d(x, grouped, **same), groups=2, **same)
    y = tf.nn.conv2d(x, w, **same).numpy()
    dx = raw.Conv2DBackpropInput(input_sizes=x.shape, filter=w, out_backprop=y, **same)
    twin_case("Conv2DBackpropInputV2", x, w, y, answer=dx, **same)
    dw = raw.Conv2DBackpropFilter(input=x, filter_sizes=w.shape, out_backprop=y, **same)
    twin_case("Conv2DBackpropFilterV2", x, w, y, answer=dw, **same)

    cubic = {"strides": [1, 1, 2, 1, 1], "padding": "VALID"}
    volume, cube, dy = rand(1, 3, 4, 2, 2), rand(2, 2, 1, 2, 1), rand(1, 2, 2, 2, 1)
    case("Conv", volume, cube, **cubic)
    dx = raw.Conv3DBackpropInputV2(input_sizes=volume.shape, filter=cube, out_backprop=dy, **cubic)
    twin_case("Conv3DBackpropInput", volume, cube, dy, answer=dx, **cubic)
    dw = raw.Conv3DBackpropFilterV2(input=volume, filter_sizes=cube.shape, out_backprop=dy, **cubic)
    twin_case("Conv3DBackpropFilter", volume, cube, dy, answer=dw, **cubic)

    margins = [[0, 0], [1, 2], [2, 0], [0, 0]]
    for mode, corners in (("REFLECT", False), ("SYMMETRIC", True)):
        case("FusedPadConv2D", x[:1], margins, w, mode=mode, **same)
        resized = {"mode": mode, "resize_align_corners": corners, **same}
        case("FusedResizeAndPadConv2D", x[:1], [3, 5], margins, w, **resized)

    bias, spread = rand(3), count(3)
    twin_case(
        "_FusedConv2D",
        x,
        w,
        bias,
        answer=tf.nn.relu6(y + bias),
        fused_ops=["BiasAdd", "Relu6"],
        **same,
    )
    normal = tf.nn.batch_normalization(y, bias, spread, -bias, spread, 1e-4)
    twin_case(
        "_FusedConv2D",
        x,
        w,
        spread,
        -bias,
        bias,
        spread,
        answer=normal,
        fused_ops=["FusedBatchNorm"],
        **same,
    )
    a, b = rand(2, 4), rand(3, 4)
    leaky = {"fused_ops": ["BiasAdd", "LeakyRelu"], "leakyrelu_alpha": 0.5, "transpose_b": True}
    twin_case("_FusedMatMul", a, b, bias, answer=tf.nn.leaky_relu(a @ b.T + bias, 0.5), **leaky)
    even, bias = {"strides": [1] * 4, "padding": "VALID"}, rand(6)
    depthwise = tf.nn.depthwise_conv2d(x, w, **even) + bias
    twin_case(
        "_FusedDepthwiseConv2dNative", x, w, bias, answer=depthwise, fused_ops=["BiasAdd"], **even
    )


def compositions() -> None:
    _convolutions()
    x, dx = shuffled(2, 4, 3, 2), rand(2, 4, 3, 2)
    window = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
    for batched in (False, True):
        y, argmax = raw.MaxPoolWithArgmax(input=x, include_batch_in_index=batched, **window)
        answer = raw.MaxPoolGradGrad(orig_input=x, orig_output=y, grad=dx, **window)
        attrs = {"include_batch_in_index": batched, **window}
        twin_case("MaxPoolGradGradWithArgmax", x, dx, argmax.numpy(), answer=answer, **attrs)

    data, ids = rand(4, 2), np.int32([0, 0, 2, 3])
    for op in ("SegmentSumV2", "SegmentProdV2", "SegmentMaxV2", "SegmentMinV2"):
        twin_case(
            op, data, ids, 5, answer=_under_xla(op, data=data, segment_ids=ids, num_segments=5)
        )
    for attrs in ({}, {"is_max_k": False, "reduction_dimension": 0}):
        scores = shuffled(3, 5)
        answer = _under_xla("ApproxTopK", input=scores, k=2, **attrs)
        twin_case("ApproxTopK", scores, answer=answer, k=2, **attrs)
    rows = [rand(1, 2), rand(1, 2)]
    twin_case("ParallelConcat", *rows, answer=tf.concat(rows, 0), shape=tf.TensorShape([2, 2]))
    twin_case("BatchMatrixDiag", data, answer=tf.linalg.diag(data))
    twin_case("BatchMatrixBandPart", data, 1, 0, answer=tf.linalg.band_part(data, 1, 0))

    factor = rand(2, 3, 3, dtype=np.float64) + 6 * np.eye(3)
    case("CholeskyGrad", factor, rand(2, 3, 3, dtype=np.float64))
    case("CholeskyGrad", factor, rand(2, 3, 2, dtype=np.float64))

    case("GatherV2", data, [1], [0])
    case("Split", [0], data, num_split=2)
    case("SplitV", data, [1, 3], [0], num_split=2)
    case("ConcatV2", data, data, [0])


def candidates() -> None:
    truths = np.int64([[0, 4], [6, 4], [2, 1]])
    common = {"num_true": 2, "num_sampled": 5, "seed": 3, "seed2": 4}
    weights = [3.0, 1.0, 0.5, 8.0, 2.0, 2.0, 1.0]
    for unique in (False, True):
        for kind in ("Uniform", "LogUniform", "LearnedUnigram", "ThreadUnsafeUnigram"):
            for range_max in (7, 16, 1000):
                op = f"{kind}CandidateSampler"
                fresh_case(op, truths, unique=unique, range_max=range_max, **common)
        fresh_case("AllCandidateSampler", truths % 5, unique=unique, **common)
        fixed = partial(fresh_case, "FixedUnigramCandidateSampler", truths, unique=unique, **common)
        fixed(range_max=7, unigrams=weights)
        fixed(range_max=9, unigrams=weights, num_reserved_ids=2, distortion=0.75)
        fixed(range_max=8, unigrams=weights * 2, num_reserved_ids=3, num_shards=2, shard=1)
        fixed(range_max=9, unigrams=weights * 2, num_reserved_ids=3, num_shards=2, shard=1)
        fixed(range_max=8, unigrams=weights)
        fixed(range_max=7)
    for given, range_max in ((truths, 6), (truths[0], 7), (truths[:, :1], 7), (truths % 3, 4)):
        fresh_case("UniformCandidateSampler", given, unique=True, range_max=range_max, **common)
    for sampled in ([4, 9, 0, 4], [], [[1]]):
        case("ComputeAccidentalHits", truths, np.int64(sampled), num_true=2)


def augmentations() -> None:
    boxes = np.float32([[[0.1, 0.2, 0.6, 0.9], [0.5, 0.5, 0.55, 0.6]]])
    nothing = np.zeros((1, 0, 4), np.float32)
    stateless = partial(case, "StatelessSampleDistortedBoundingBox")
    for seed, size in enumerate(([480, 640, 3], [7, 90, 1], [33, 5, 3], [1, 1, 1], [0, 4, 3])):
        seeds = {"seed": seed + 1, "seed2": 2}
        fresh_case("SampleDistortedBoundingBox", size, boxes, min_object_covered=0.5, **seeds)
        fresh_case("SampleDistortedBoundingBoxV2", np.int64(size), boxes, 0.9, **seeds)
        stateless(size, boxes, 0.0, [seed, 1], aspect_ratio_range=[0.2, 5.0], area_range=[0.1, 0.3])
        stateless(size, nothing, 0.3, [seed, 2], use_image_if_no_bounding_boxes=True)
    stateless([9, 9, 3], nothing, 0.3, [1, 2])
    stateless([9, 9, 3], boxes * 2, 0.3, [1, 2])
    stateless([9, 9], boxes, 0.3, [1, 2])
    stateless([9, 9, 3], boxes, -1.0, [1, 2])
    stateless([9, 9, 3], boxes, 0.1, [1, 2], area_range=[0.5, 2.0])

    for last in (9, 65536, 70000, 2**31 - 1):
        case("RandomIndexShuffle", [0, 1, 9], [1, -2, 3], last)
    case("RandomIndexShuffle", np.int64(5), np.int64([[1, 2, 3], [2**40, 5, 6]]), np.int64(2**50))
    case("RandomIndexShuffle", np.uint64(5), [7, 8, 9], np.uint64(2**64 - 1), rounds=40)
    case("RandomIndexShuffle", 5, [7, 8, 9], [5, 300], rounds=16)
    case("RandomIndexShuffle", [1, 2], [7, 8, 9], [5, 6, 7])
    case("RandomIndexShuffle", 1, [7, 8], 5)


def fractional_pools() -> None:
    x = shuffled(2, 7, 5, 2)
    common = {"pooling_ratio": [1.0, 1.7, 1.3, 1.0], "deterministic": True, "seed": 5, "seed2": 1}
    for pseudo, overlapping, given in (
        (False, False, x),
        (True, True, x),
        (False, True, np.int64(x)),
    ):
        attrs = {"pseudo_random": pseudo, "overlapping": overlapping, **common}
        case("FractionalMaxPool", given, **attrs)
        case("FractionalAvgPool", given, **attrs)
        y, *edges = (part.numpy() for part in raw.FractionalMaxPool(value=given, **attrs))
        case("FractionalMaxPoolGrad", given, y, -y, *edges, overlapping=overlapping)
        case("FractionalAvgPoolGrad", np.int64(x.shape), y, *edges, overlapping=overlapping)
    for ratios in ([1.0, 9.0, 1.0, 1.0], [1.0, 0.5, 1.0, 1.0], [2.0, 1.0, 1.0, 1.0]):
        case("FractionalMaxPool", x[:, :2, :2], pooling_ratio=ratios)
    case("FractionalAvgPool", x[0, :2], **common)


def jpeg_files() -> None:
    def picture(*shape: int) -> Any:
        return np.uint8(np.int64(count(*shape) * 3 + rand(*shape) * 9) % 256)

    for shape in ((18, 21, 3), (3, 9, 3), (9, 10, 1)):
        case("EncodeJpeg", picture(*shape), quality=30, optimize_size=True)
    small = picture(5, 4, 3)
    case("EncodeJpeg", small, quality=100)
    case("EncodeJpeg", small, chroma_downsampling=False, density_unit="cm", x_density=7)
    case("EncodeJpeg", small[..., :1], format="grayscale", xmp_metadata="<x/>", quality=0)
    for quality in (60, 101):
        case("EncodeJpegVariableQuality", small, quality)
    case("EncodeJpeg", small, format="grayscale")
    case("EncodeJpeg", small[..., :2])
    case("EncodeJpeg", small[0])


FAMILIES = [compositions, candidates, augmentations, fractional_pools, jpeg_files]
