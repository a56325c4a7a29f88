"""Shapes, layouts, slices, gathers and scatters."""

import numpy as np
import tensorflow as tf
from recorder import NAN, case, channels_first, count, rand, variable_case


def shapes() -> None:
    for op in ["Shape", "Size", "Rank", "ZerosLike", "OnesLike"]:
        for shape in [(2, 3), (4, 0), ()]:
            case(op, count(*shape))
    case("Shape", count(2), out_type=tf.int64)
    case("ShapeN", count(2), count(1, 3))
    for target in [[3, 2], [-1], [2, -1, 1], [4, -1], [-1, -1], [-2, 3], [5], [0, -1], 6, [[6]]]:
        case("Reshape", count(2, 3), target)
    case("Reshape", count(4, 3), [2, -1, 1])
    for target in [[-1, 3], [0, -1], [-1, 0, 2], [5, 0], [2, -1]]:
        case("Reshape", count(0, 6), target)
    case("Reshape", count(1, 1), [])
    for axis in [0, -1, [1], [[1]], 3, -4]:
        case("ExpandDims", count(2, 2), axis)
    for axes in [[], [0], [-1, 0], [1], [3]]:
        case("Squeeze", count(1, 2, 1), axis=axes)
    case("Squeeze", count(2, 2, 1), axis=[])
    for shape in [[2, None], [3, None], [2], None]:
        case("EnsureShape", count(2, 3), shape=tf.TensorShape(shape))
    for sizes in [[2, 2], [], [0, 3], [-1], 2]:
        case("Fill", sizes, 1.5)
    case("Fill", [2], [1])
    case("Fill", [2], [1, 2])
    case("Empty", [2], dtype=tf.int32, init=True)
    for target in [[2, 2, 3], [2, 0], [3, 1], [3], [1, 3], [2, -1]]:
        case("BroadcastTo", count(2, 1), target)
    for op in ["BroadcastArgs", "BroadcastGradientArgs"]:
        for x, y in [([2, 3], [2, 3]), ([2, 1], [3]), ([], [4, 1]), ([1, 3], [1, 3]), ([2], [3])]:
            case(op, x, y)
        case(op, [1, 1, 3], [2, 1, 1])
        case(op, [0, 1], [1, 1])
        case(op, [1], [])
    for limits in [(0, 5, 1), (0, 0, 1), (1, 8, 3), (5, -1, -2), (0, 5, 0), (5, 0, 1), (0, 5, -1)]:
        case("Range", *limits)
    case("Range", 0.5, 2.1, 0.25)
    case("Range", 1.0, 0.0, -0.3)
    case("Range", 0.0, 0.3, 0.1)
    case("Range", np.int64(2**40), np.int64(2**40 + 3), np.int64(2))
    for number in [4, 1, 0]:
        case("LinSpace", 1.0, 2.0, number)
    case("ConcatOffset", 1, [2, 3], [2, 4], [2, 1])
    for order in [[2, 0, 1], [0, 0, 1], [3, 0, 1]]:
        case("InvertPermutation", order)
    case("DataFormatDimMap", [0, 1, 3, -1, -4])
    case("DataFormatVecPermute", [5, 6, 7, 8])
    case("DataFormatVecPermute", count(4, 2, dtype=np.int32), src_format="NCHW", dst_format="NHWC")
    case("DataFormatVecPermute", [5, 6], src_format="NHWC", dst_format="NCWH")
    for indices in [[0, 7, 23], 5, [24]]:
        case("UnravelIndex", indices, [2, 3, 4])


def layouts() -> None:
    for order in [[2, 0, 1], [0, 1, 2], [-1, 0, 1], [0, 0, 1], [0, 1], [0, 1, 3]]:
        case("Transpose", count(2, 3, 2), order)
    case("ConjugateTranspose", rand(2, 2, dtype=np.complex64), [1, 0])
    for axis in [0, -1, 2]:
        case("ConcatV2", count(2, 2), count(2, 2), axis)
        case("Pack", count(2), -count(2), axis=axis)
        case("Unpack", count(2, 2), num=2, axis=axis)
        case("Split", axis, count(2, 4), num_split=2)
    case("ConcatV2", count(1, 2), count(0, 2), count(3, 2), 0)
    case("ConcatV2", count(1, 2), count(0, 3), 0)
    case("ConcatV2", count(2, 2), count(2, 3), 0)
    case("ConcatV2", count(2, 2), count(2), 0)
    case("ConcatV2", 1.0, 2.0, 0)
    case("Concat", 0, [1], [2, 3])
    case("Pack", 1, 2, 3)
    case("Pack", count(2), count(3))
    case("Unpack", count(3), num=2)
    case("Split", 0, count(3), num_split=2)
    for sizes in [[1, 4], [-1, 2], [0, 5], [2, 2], [-1, -1], [6, -1], [7, -2]]:
        case("SplitV", count(5, 2), sizes, 0, num_split=2)
    for multiples in [[2, 1], [1, 3], [0, 2], [2], [-1, 1]]:
        case("Tile", count(2, 2), multiples)
    for axes in [[0], [-1, 0], [], [0, 0], [2]]:
        case("ReverseV2", count(2, 3), axes)
    case("ReverseV2", count(0, 3), [0])
    case("Reverse", count(2, 3), [False, True])
    for lengths in [[3, 0], [2, 1], [4, 1], [-1, 1], [1]]:
        case("ReverseSequence", count(2, 3), lengths, seq_dim=1)
    case("ReverseSequence", count(3, 2, 2), np.int64([2, 3]), seq_dim=0, batch_dim=2)
    for shift, axes in [(1, 0), (-4, -1), ([1, 1, 1], [1, 0, 1]), (1, 2)]:
        case("Roll", count(2, 3), shift, axes)
    case("Roll", count(0, 3), 1, 0)
    for widths in [
        [[1, 0], [2, 1]],
        [[0, 0], [0, 0]],
        [[0, 2], [0, 3]],
        [[-1, 0], [0, 0]],
        [[1, 1]],
    ]:
        case("Pad", count(2, 3), widths)
        for mode in ["REFLECT", "SYMMETRIC"]:
            case("MirrorPad", count(2, 3), widths, mode=mode)
    case("PadV2", [1, 2], [[1, 2]], 9)
    case("Pad", count(0), [[1, 1]])
    for mode in ["REFLECT", "SYMMETRIC"]:
        case("MirrorPadGrad", count(4, 6), [[1, 1], [2, 1]], mode=mode)
    for size in [2, 3]:
        case("SpaceToDepth", count(1, 4, 2, 2), block_size=size)
        case("DepthToSpace", count(1, 2, 1, 8), block_size=size)
    channels_first("SpaceToDepth", count(1, 4, 2, 2), block_size=2)
    channels_first("DepthToSpace", count(1, 2, 1, 8), block_size=2)
    for widths in [[[1, 0], [0, 0]], [[0, 0], [0, 0]]]:
        case("SpaceToBatchND", count(2, 3, 3, 1), [2, 3], widths)
    case("SpaceToBatchND", count(1, 4, 2), [2], [[1, 1]])
    case("SpaceToBatch", count(1, 2, 3, 1), [[0, 0], [1, 0]], block_size=2)
    for crops in [[[1, 0], [0, 1]], [[0, 5], [0, 0]]]:
        case("BatchToSpaceND", count(12, 2, 1, 1), [2, 3], crops)
    case("BatchToSpaceND", count(3, 2), [2], [[0, 0]])
    case("BatchToSpace", count(4, 1, 2, 1), [[0, 0], [1, 0]], block_size=2)


def diagonals() -> None:
    for lower, upper in [(0, 0), (-1, 0), (1, -1), (4, 0)]:
        case("MatrixBandPart", count(1, 3, 4), lower, upper)
    case("Diag", count(2, 2))
    case("DiagPart", count(2, 2, 2, 2))
    case("DiagPart", count(2, 3))
    case("MatrixDiag", count(2, 2))
    case("MatrixDiagPart", count(2, 2, 3))
    case("MatrixSetDiag", count(2, 3), -count(2))
    for align in ["RIGHT_LEFT", "LEFT_RIGHT", "RIGHT_RIGHT"]:
        case("MatrixDiagPartV3", count(3, 4), [-2, 2], 0.5, align=align)
        case("MatrixDiagV3", count(3, 3), [-1, 1], -1, -1, 0.5, align=align)
        case("MatrixSetDiagV3", count(3, 4), -count(4, 3), [-1, 2], align=align)
    for k in [1, -2, [1, 1], [-1, 1], 4, [1, 0]]:
        case("MatrixDiagPartV2", count(3, 4), k, 0.5)
    for k, rows, columns in [(1, -1, -1), (-1, 3, 4), (0, 3, -1), (0, 3, 3), (0, 1, 2)]:
        case("MatrixDiagV2", count(2), k, rows, columns, 0.5)
    case("MatrixSetDiagV2", count(2, 2, 3), -count(2, 1), -1)
    case("MatrixSetDiagV2", count(2, 3), count(3), 0)


def slices() -> None:
    for begin, size in [([1, 0], [1, 2]), ([0, 1], [-1, -1]), ([2, 3], [0, 0]), ([1, 1], [2, 1])]:
        case("Slice", count(2, 3), begin, size)
    case("Slice", count(2, 3), [-1, 0], [1, 1])
    case("Slice", count(2, 3), [0], [1])
    spans = [(1, 3, 1), (-3, -1, 1), (-9, 9, 2), (3, 1, 1), (3, 0, -1), (9, -9, -2), (-1, -1, -1)]
    for length in [5, 2, 0]:
        for begin, end, step in [*spans, (0, 2**31 - 1, 1), (0, 1, 0)]:
            case("StridedSlice", count(length), [begin], [end], [step])
        for step in [1, -1, -3]:
            case("StridedSlice", count(length), [1], [1], [step], begin_mask=1)
            case("StridedSlice", count(length), [1], [1], [step], end_mask=1)
        for index in [0, 3, -1, -3]:
            case("StridedSlice", count(length, 2), [index], [index + 1], [1], shrink_axis_mask=1)
    masks = [
        {"ellipsis_mask": 1},
        {"ellipsis_mask": 2, "shrink_axis_mask": 4},
        {"new_axis_mask": 5},
        {"new_axis_mask": 4, "ellipsis_mask": 1, "shrink_axis_mask": 2},
        {"new_axis_mask": 1, "shrink_axis_mask": 3},
        {"begin_mask": 7, "shrink_axis_mask": 1},
        {"ellipsis_mask": 3},
    ]
    for mask in masks:
        case("StridedSlice", count(2, 3, 2), [1, 0, 1], [2, 2, 2], [1, 1, 1], **mask)
    case("StridedSlice", count(2), [0, 0], [1, 1], [1, 1])
    case("StridedSlice", count(2), [1], [0], [-1], shrink_axis_mask=1)
    case("StridedSlice", 1.0, [0], [1], [1])
    case("StridedSlice", 1.0, [0], [1], [1], new_axis_mask=1)
    case("StridedSlice", count(3), np.int64([-(2**63)]), np.int64([2**63 - 1]), np.int64([2**40]))
    for begin, end, step in [(1, 3, 1), (0, 4, 2), (3, 0, -2), (0, 3, 1)]:
        span = [begin, 1], [end, 2], [step, 1]
        case("StridedSliceGrad", [4, 2], *span, count(2), shrink_axis_mask=2)
        case("TensorStridedSliceUpdate", count(4, 2), *span, -count(2), shrink_axis_mask=2)
    for end in [3, 1]:
        case("TensorStridedSliceUpdate", count(3, 2), [1], [end], [1], -count(2))


def gathers() -> None:
    for indices in [[2, 0], 1, [[0], [2]], [], [3], [-1]]:
        case("GatherV2", count(3, 2), indices, 0)
    for axis in [1, -1, 3]:
        case("GatherV2", count(2, 3, 2), np.int64([1, 1, 0]), axis)
    for axis, batch in [(1, 1), (2, 1), (1, -1), (0, 1), (2, 2), (2, 3)]:
        case("GatherV2", count(2, 3, 2), [[1, 0, 0], [0, 1, 1]], axis, batch_dims=batch)
    case("GatherV2", count(2, 3), [[0], [1], [2]], 1, batch_dims=1)
    case("GatherV2", count(0, 2), [0], 0)
    case("GatherV2", count(2, 0), [5], 0)
    case("GatherV2", count(3), np.int16([2]), 0)
    case("Gather", [True, False], [1, 1, 0])
    for indices in [[[1, 2], [0, 1]], [1], [[[1, 0, 1]]], [[], []], [[0, 3]], [[1, -1]], [[0] * 4]]:
        case("GatherNd", count(2, 3, 2), indices)
    case("GatherNd", count(2, 2), [[0, 2], [1, 1]], bad_indices_policy="IGNORE")
    case("GatherNd", count(2, 2), np.zeros((0, 1), np.int32))
    for axis in [-1, 0, 1, 3]:
        case("OneHot", [[0, 2], [-1, 3]], 3, 5.0, -1.0, axis=axis)
    case("OneHot", np.uint8(1), 2, True, False)
    case("OneHot", [0], 0, 1, 0)
    case("OneHot", [0], -1, 1, 0)


def scatters() -> None:
    for op in ["Update", "Add", "Sub", "Min", "Max"]:
        case(f"TensorScatter{op}", count(3, 2), [[2], [0], [2]], rand(3, 2) * 2)
        case(f"TensorScatter{op}", count(2, 2), [[[1, 0]], [[0, 1]]], rand(2, 1))
    for indices, shape in [([[3]], (1, 2)), ([[0]], (1, 3)), ([[0, 2]], (1,)), ([1, 0], (2, 2))]:
        case("TensorScatterUpdate", count(3, 2), indices, rand(*shape))
        case("ScatterNd", indices, rand(*shape), [3, 2])
    case("TensorScatterAdd", count(3, 2), [1], rand(2))
    case("TensorScatterAdd", count(3, 2), [1, 0], 1.0)
    case("TensorScatterAdd", count(3), np.zeros((0, 1), np.int32), rand(0))
    case("TensorScatterAdd", count(2), np.zeros((2, 0), np.int32), rand(2, 2))
    case("TensorScatterAdd", count(2, 2), [[0, 2], [1, 1]], rand(2), bad_indices_policy="IGNORE")
    case("ScatterNd", [[1], [1], [0]], [1, 2, 4], [3])
    case("ScatterNd", [[1], [1]], [True, False], [3])
    case("ScatterNd", [[0]], [1], [0])
    case("ScatterNdNonAliasingAdd", count(3), [[1], [1]], rand(2))
    for op in ["Sum", "Prod", "Min", "Max"]:
        case(f"UnsortedSegment{op}", rand(4, 2), [2, 0, -1, 2], 3)
        case(f"UnsortedSegment{op}", [[1, 2], [3, 4]], np.int64([[0, 2], [0, 0]]), 3)
        case(f"UnsortedSegment{op}", [1.0, 2.0, NAN], [0, 0, 1], 2)
    for ids, segments in [([0, 2], 2), ([0], 2), ([0, 0], -1), (1, 2)]:
        case("UnsortedSegmentSum", count(2), ids, segments)
    for op in ["InplaceUpdate", "InplaceAdd", "InplaceSub"]:
        case(op, count(3, 2), [2, -3], rand(2, 2))


def assignments() -> None:
    for op in ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"]:
        variable_case(f"ResourceScatter{op}", count(3, 2), [2, 0, 2], count(3, 2) / 2 + 1)
        variable_case(f"ResourceScatter{op}", [70, 80], [[1], [1]], 3)
    for op in ["Update", "Add", "Sub", "Min", "Max"]:
        variable_case(f"ResourceScatterNd{op}", count(2, 2), [[1, 0], [0, 1]], [2.5, 2.5])
    for indices, shape in [([3], (1, 2)), ([-1], (1, 2)), ([0], (2,)), (1, (2,)), ([], (0, 2))]:
        variable_case("ResourceScatterAdd", count(3, 2), indices, rand(*shape))
    variable_case("ResourceScatterDiv", [1, 2], [0], [0])
    variable_case("ResourceScatterDiv", [1.0, 2.0], [0], [0.0])
    variable_case("ResourceScatterNdAdd", count(2), [[2]], [1.0])
    for values in [-count(2, 2), -count(2), -count(3)]:
        variable_case("ResourceStridedSliceAssign", count(3, 2), [0], [3], [2], values)
    for indices in [[1, 0], [0, 2]]:
        variable_case("ResourceGather", count(2, 2), indices, dtype=tf.float32, batch_dims=1)
        variable_case("ResourceGatherNd", count(2, 2), indices, dtype=tf.float32)


FAMILIES = [assignments, shapes, layouts, diagonals, slices, gathers, scatters]
