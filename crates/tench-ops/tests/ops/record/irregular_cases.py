"""Strings in array ops, and the ops whose sizes depend on data."""

from typing import Any

import numpy as np
import tensorflow as tf
from recorder import INF, NAN, Array, case, count, rand


def longs(*values: Any) -> Array:
    return np.array(values, np.int64)


def words(*shape: int) -> Array:
    """Short strings, some of them equal and some empty."""
    choices = np.array(["", "a", "b", "ab", "ba"], object)
    return np.asarray(choices[rand(*shape, dtype=np.int32) % 5], object)


def values(dtype: Any, *shape: int) -> Array:
    return words(*shape) if dtype is str else rand(*shape, dtype=dtype)


def below(limit: int, *shape: int, dtype: Any = np.int32) -> Array:
    return rand(*shape, dtype=dtype) % limit


def coo(*shape: int, dtype: Any = np.float32, ordered: bool = True) -> list[Array]:
    """The indices, values and shape of a sparse tensor that is about half full."""
    indices = np.argwhere(rand(*shape, dtype=bool))
    if not ordered:
        indices = indices[np.argsort(rand(len(indices)), kind="stable")]
    return [indices, values(dtype, len(indices)), longs(*shape)]


def splits(rows: int, dtype: Any = np.int64) -> Array:
    return np.cumsum([0, *below(3, rows)]).astype(dtype)


def moved_strings() -> None:
    for op in ["Shape", "Size", "Rank", "ZerosLike"]:
        case(op, words(2, 3))
    case("Shape", words(0, 2), out_type=tf.int64)
    for target in [[3, -1], [6], [4]]:
        case("Reshape", words(2, 3), target)
    case("Reshape", words(0, 3), [-1, 1])
    case("ExpandDims", words(2), -1)
    case("Squeeze", words(1, 2, 1), axis=[])
    case("Pack", words(2), words(2), words(2), axis=1)
    case("Unpack", words(2, 2), num=2, axis=1)
    case("ConcatV2", words(2, 1), words(2, 0), words(2, 2), 1)
    case("ConcatV2", words(0), words(2), 0)
    case("Split", 1, words(2, 4), num_split=2)
    case("SplitV", words(4), [1, -1], 0, num_split=2)
    case("Slice", words(3, 3), [1, 0], [2, 2])
    case("StridedSlice", words(3, 3), [2, 1], [0, 2], [-1, 1], shrink_axis_mask=2)
    for indices in [[2, 0, 2], 1, [3]]:
        case("GatherV2", words(3, 2), indices, 0)
    case("GatherNd", words(2, 2), [[1, 0], [0, 1]])
    case("TensorScatterUpdate", words(3), [[2]], ["new"])
    case("Tile", words(1, 2), [2, 2])
    case("Fill", [2, 2], "x")
    case("BroadcastTo", words(2), [2, 2])
    case("Transpose", words(2, 3), [1, 0])
    case("ReverseV2", words(2, 3), [1])
    case("ReverseSequence", words(2, 3), [2, 3], seq_dim=1)
    case("Roll", words(4), 1, 0)
    case("Pad", words(2), [[1, 2]])
    case("PadV2", words(2), [[1, 2]], "pad")
    case("MirrorPad", words(3), [[1, 2]], mode="REFLECT")
    case("OneHot", [1, -1, 0], 2, "on", "off")
    case("Select", [True, False], words(2, 2), words(2, 2))
    case("SelectV2", [True, False], words(2, 2), "else")
    for x, y in [(words(2, 1), words(3)), ("x", words(2)), (words(0), "y"), (words(2), words(3))]:
        case("Add", x, y)
    for x in ["", "0", words(0), words(2)]:
        case("ToBool", x)
    case("ConjugateTranspose", words(1, 2), [1, 0])
    for op in ["Equal", "NotEqual"]:
        case(op, words(3, 1), words(4))
        case(op, words(6), "")
        case(op, words(2), words(3))
        case(op, words(2), words(3), incompatible_shape_error=False)


def selections() -> None:
    for x in [rand(2, 3, dtype=bool), [0.0, -0.0, NAN, 2.0], np.array([0, 1j]), count(0, 2), True]:
        case("Where", x)
    for x in [below(3, 7), words(7), [0.0, NAN, -0.0, NAN, 1.0], rand(5, dtype=bool), []]:
        case("UniqueWithCounts", x)
    case("Unique", below(3, 5, dtype=np.int64), out_idx=tf.int64)
    case("Unique", count(2, 2))
    for axis in [[0], [1], [-1], [3], [], [0, 1]]:
        case("UniqueWithCountsV2", below(2, 2, 5, 1), axis)
    case("UniqueV2", words(6, 1), [0])
    for dtype in [np.int64, np.float32, str]:
        case("ListDiff", values(dtype, 6), values(dtype, 3))
        case("DynamicPartition", values(dtype, 2, 2, 2), below(3, 2, 2), num_partitions=3)
        parts = [values(dtype, 2, 2), values(dtype, 2), values(dtype, 1, 1, 2)]
        case("DynamicStitch", [2, 0], 1, [[0]], *parts, lists=[3, 3])
    case("DynamicPartition", count(2), 1, num_partitions=2)
    case("DynamicPartition", count(2), [0, 2], num_partitions=2)
    case("ParallelDynamicStitch", [1, 0], [], count(2), count(0), lists=[2, 2])
    case("DynamicStitch", [-1, 0], count(2), lists=[1, 1])
    for weights in [count(0), rand(6), rand(6, dtype=np.int64), count(2)]:
        case("Bincount", below(5, 6), 4, weights)
    case("Bincount", [1, -1], 4, count(0))
    for binary in [False, True]:
        case("DenseBincount", below(4, 2, 4), 3, count(0), binary_output=binary)
        indices, numbers, shape = coo(3, 4, dtype=np.int32)
        case("SparseBincount", indices, numbers % 4, shape, 3, count(0), binary_output=binary)
        case("RaggedBincount", longs(0, 3, 3, 5), below(4, 5), 3, rand(5), binary_output=binary)
    for lengths in [{}, {"minlength": 6}, {"maxlength": 2}, {"maxlength": 0}]:
        options = {"binary_output": "minlength" in lengths, **lengths}
        case("DenseCountSparseOutput", below(4, 2, 3), count(0), **options)
        case("SparseCountSparseOutput", indices, numbers % 4, shape, rand(len(numbers)), **options)
        case("RaggedCountSparseOutput", longs(0, 2, 2, 3), below(4, 3), rand(3), **options)
    for x in [below(3, 4), [], [-1]]:
        case("DenseCountSparseOutput", x, count(0), binary_output=False)
    case("DenseBincount", below(4, 2, 2), 3, rand(2, 2, dtype=np.float64))
    case("DenseBincount", below(4, 1, 1, 2), 3, count(0))
    for x, limits in [(rand(9), [-2.0, 3.0]), (below(9, 9), [1, 7]), ([NAN], [0.0, 1.0])]:
        case("HistogramFixedWidth", x, limits, 4)
    case("HistogramFixedWidth", [INF, -INF, 1.0], [0.0, 1.0], 2, dtype=tf.int64)


def segments() -> None:
    for name in ["Sum", "Mean", "Prod", "Max", "Min"]:
        for dtype in [np.float32, np.int32, np.float16]:
            case(f"Segment{name}", rand(4, 2, dtype=dtype), [1, 1, 1, 3])
    for ids in [[1, 0], [-1, 0], [0]]:
        case("SegmentSum", count(2), ids)
    case("SegmentMean", rand(3, dtype=np.complex64), longs(0, 0, 1))
    case("SegmentMax", count(0, 2), [])
    for name in ["Sum", "Mean", "SqrtN"]:
        op = f"SparseSegment{name}"
        for dtype in [np.float32, np.float64, np.float16]:
            case(op, rand(4, 2, dtype=dtype), below(4, 5), [0, 0, 2, 2, 2])
        case(f"{op}WithNumSegments", rand(4), below(4, 3, dtype=np.int64), longs(1, 1, 2), 4)
        for version in ["Grad", "GradV2"]:
            case(op + version, rand(3, 2), below(4, 5), [0, 0, 2, 2, 2], 5)
    for indices, ids in [([0, 2], [0, 1]), ([0, 1], [1, 0]), ([0], [-1]), ([], []), ([0], [0, 0])]:
        case("SparseSegmentSum", count(2, 2), indices, ids)
    for size in [1, -1]:
        case("SparseSegmentSumWithNumSegments", count(2), [0], [1], size)
    case("SparseSegmentMeanWithNumSegments", count(2), [], [], 2)
    case("SparseSegmentMeanGrad", count(2), [0], [2], 2)


def sparse() -> None:
    for dtype in [np.float32, str]:
        indices, entries, shape = coo(3, 3, dtype=dtype, ordered=False)
        default = values(dtype)
        for validate in [False, True]:
            case("SparseToDense", indices, shape, entries, default, validate_indices=validate)
        case("SparseReorder", indices, entries, shape)
        case("SparseFillEmptyRows", *coo(5, 2, dtype=dtype, ordered=False), default)
        case("RaggedFillEmptyRows", longs(0, 3, 3), values(dtype, 3), np.int64(5), default)
        case("SparseSplit", np.int64(-1), *coo(2, 5, dtype=dtype), num_split=3)
        case("SparseSlice", *coo(3, 4, dtype=dtype), longs(1, 1), longs(5, 2))
        pairs = zip(coo(2, 2, dtype=dtype), coo(2, 3, dtype=dtype), strict=True)
        case("SparseConcat", *(x for pair in pairs for x in pair), lists=[2, 2, 2], concat_dim=-1)
    for places in [1, [0, 2], [2, 2], [3]]:
        case("SparseToDense", places, [3], 7, -1)
    case("SparseFillEmptyRows", longs([2, 0]), count(1), longs(2, 2), 0.0)
    case("SparseFillEmptyRowsGrad", longs(2, 0), count(4))
    for target in [[3, -1], [2, 3], [6], [4, -1], [-1, -1], [0, -1], [5]]:
        case("SparseReshape", coo(2, 3)[0], longs(2, 3), longs(*target))
    case("SparseSliceGrad", count(1), longs([0, 0], [1, 1], [2, 0]), longs(1, 1), longs([0, 0]))
    for dtype, threshold in [(np.float32, 2.0), (np.int32, 0), (np.complex64, 3.0)]:
        case("SparseAdd", *coo(3, 2, dtype=dtype), *coo(3, 2, dtype=dtype), threshold)
    case("SparseAdd", *coo(2), *coo(3), 0.0)
    case("SparseAddGrad", count(2), longs([0], [1]), longs([1], [2]), longs([0], [2]))
    for op in ["SparseSparseMaximum", "SparseSparseMinimum"]:
        case(op, *coo(3, 2), *coo(3, 2))
    for name, shape in [("Add", (2, 1)), ("Mul", (3,)), ("Div", ()), ("Mul", (2,))]:
        case(f"SparseDenseCwise{name}", *coo(2, 3), count(*shape))
    case("SparseTensorDenseAdd", *coo(2, 3), rand(2, 3))
    for dtype in [np.float32, np.complex64]:
        case("SparseTensorDenseMatMul", *coo(2, 3, dtype=dtype), rand(3, 2, dtype=dtype))
        a, b = coo(3, 2, dtype=dtype), rand(2, 3, dtype=dtype)
        case("SparseTensorDenseMatMul", *a, b, adjoint_a=True, adjoint_b=True)
    for name in ["Sum", "Max", "SumSparse", "MaxSparse"]:
        for axes, keeps in [([1], False), ([0, -1], True), ([0, 1, 2], False), ([], False)]:
            case(f"SparseReduce{name}", *coo(2, 2, 2, ordered=False), axes, keep_dims=keeps)
    case("SparseSoftmax", *coo(2, 4, ordered=False))
    case("SerializeSparse", *coo(2, 2))
    case("SerializeManySparse", *coo(3, 2, dtype=str))
    packed = np.stack([tf.raw_ops.SerializeSparse(**_named(coo(n))).numpy() for n in (2, 4)])
    for rows in [packed, packed[0], packed[None], packed[:, ::-1]]:
        case("DeserializeSparse", rows, dtype=tf.float32)
    case("DeserializeManySparse", packed, dtype=tf.float32)
    case("SetSize", *coo(3, 5, dtype=str))
    for name in ["a-b", "b-a", "intersection", "union"]:
        case("DenseToDenseSetOperation", below(5, 2, 3), below(5, 2, 4), set_operation=name)
        case("DenseToSparseSetOperation", words(2, 3), *coo(2, 4, dtype=str), set_operation=name)
    a, b = coo(2, 2, 3, dtype=np.int64), coo(2, 2, 2, dtype=np.int64)
    case("SparseToSparseSetOperation", *a, *b, set_operation="union")


def _named(parts: list[Array]) -> dict[str, Array]:
    return dict(zip(["sparse_indices", "sparse_values", "sparse_shape"], parts, strict=True))


def ragged() -> None:
    for dtype, inner in [(np.float32, ()), (str, ()), (np.int32, (2,))]:
        outer = splits(3)
        middle = splits(outer[-1])
        flat = values(dtype, middle[-1], *inner)
        for indices in [np.int32(1), below(3, 3), below(3, 2, 2), np.array([3])]:
            case("RaggedGather", outer, middle, flat, indices, OUTPUT_RAGGED_RANK=indices.ndim + 1)
        case("RaggedTensorToSparse", outer, middle, flat)
        ids = np.repeat(np.arange(outer[-1]), np.diff(middle))
        owners = np.repeat(np.arange(3), np.diff(outer))
        for shape in [np.int64(-1), longs(2, -1, 3, *inner), longs(4, 1, 1, *inner)]:
            common = [shape, flat, values(dtype, *inner)]
            kinds = ["ROW_SPLITS"] * 2
            case("RaggedTensorToTensor", *common, outer, middle, row_partition_types=kinds)
            kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"]
            case(
                "RaggedTensorToTensor", *common, np.int64(3), owners, ids, row_partition_types=kinds
            )
    case(
        "RaggedTensorToTensor", -1, count(2, 2), 9.0, [0, 0, 2], row_partition_types=["ROW_SPLITS"]
    )
    for bad in [[1, 2], [0, 3], []]:
        case("RaggedTensorToSparse", bad, count(2))
    case("RaggedRange", [0, 5, 2], [5, 0, 1], [2, -2, 1], Tsplits=tf.int32)
    case("RaggedRange", 0.0, [1.0, -1.0, 0.35], 0.1)
    case("RaggedRange", 1, 3, 1)
    case("RaggedRange", [0], [1], 0)
    case("RaggedRange", [0], [1, 2], 1)


def _boxes(*shape: int) -> Array:
    return np.concatenate([rand(*shape, 2) / 16, 1 + rand(*shape, 2) / 8], -1)


def _scores(*shape: int) -> Array:
    """Distinct, as TensorFlow leaves the order of ties to its C++ library."""
    order = np.argsort(rand(*shape).ravel(), kind="stable")
    return (order.reshape(shape) / 32).astype(np.float32)


def detections() -> None:
    case("NonMaxSuppression", _boxes(6), rand(6), 3, iou_threshold=0.4)
    case("NonMaxSuppressionV2", _boxes(6)[:, ::-1], rand(6), 9, 0.5)
    for most, overlap in [(4, 0.3), (0, 0.5), (-1, 0.5), (2, 1.5), (6, 0.0)]:
        case("NonMaxSuppressionV3", _boxes(6), rand(6), most, overlap, -1.0)
    case("NonMaxSuppressionV3", _boxes(0), rand(0), 2, 0.5, -INF)
    case("NonMaxSuppressionV3", np.zeros((2, 4), np.float32), [1.0, NAN], 2, 0.5, -INF)
    case("NonMaxSuppressionV4", _boxes(5), rand(5), 6, 0.5, 0.0, pad_to_max_output_size=True)
    for sigma in [0.0, 0.5, -1.0]:
        case("NonMaxSuppressionV5", _boxes(6), _scores(6) * 8, 5, 0.4, 0.1, sigma)
    case("NonMaxSuppressionWithOverlaps", rand(4, 4), rand(4), 3, 1.0, -2.0)
    for shapes, flag in [(1, False), (2, True), (3, True)]:
        inputs = [_boxes(2, 4, shapes), _scores(2, 4, 2), 2, 5, 0.5, 0.1]
        case("CombinedNonMaxSuppression", *inputs, pad_per_class=flag, clip_boxes=flag)


def sequences() -> None:
    for merges in [False, True]:
        case("CTCGreedyDecoder", rand(5, 2, 3), [5, 3], merge_repeated=merges)
        logits = np.sin(count(5, 2, 4, dtype=np.float64) ** 2 + rand(5, 2, 4)).round(3)
        case(
            "CTCBeamSearchDecoder", logits, [5, 3], beam_width=3, top_paths=2, merge_repeated=merges
        )
        labels = [longs([0, 0], [0, 1], [0, 2], [1, 0]), [0, 0, 1, 1]]
        for lengths in [[4, 2], [3, 1], [2, 0]]:
            case("CTCLoss", logits[:4, :, :3], *labels, lengths, ctc_merge_repeated=merges)
    case("CTCLoss", logits, *labels, [3, 1], preprocess_collapse_repeated=True)
    case("CTCLoss", logits, *labels, [2, 1], ignore_longer_outputs_than_inputs=True)
    case("CTCLoss", logits[:2], labels[0][:2], [0, 1], [2, 2])
    for label in [[3, 0], [0, 3], [-1, 0]]:
        case("CTCLoss", logits[:2, :1], labels[0][:2], label, [2])
    case("CTCGreedyDecoder", rand(3, 1, 3), [3], blank_index=0)
    case("CTCGreedyDecoder", rand(3, 1, 3), [4])
    case("CTCBeamSearchDecoder", rand(1, 1, 2), [1], beam_width=4, top_paths=3)
    for normalize in [False, True]:
        case("EditDistance", *coo(4, 3, dtype=str), *coo(3, 3, dtype=str), normalize=normalize)
    case("EditDistance", *coo(2, 2, 4, dtype=np.int32), *coo(2, 2, 2, dtype=np.int32))
    for x in [rand(2, 6), [1.0, 1.0, 0.0], count(0, 2)]:
        case("IsotonicRegression", x)
    case("IsotonicRegression", below(4, 6), output_dtype=tf.float64)


FAMILIES = [moved_strings, selections, segments, sparse, ragged, detections, sequences]
