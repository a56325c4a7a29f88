"""Activations, normalisations, convolutions, pools and resizing."""

from typing import Any

import numpy as np
import tensorflow as tf
from math_cases import EDGES
from recorder import INF, NAN, bf16, case, channels_first, count, rand, retired_case, shuffled

ONES = [1, 1, 1, 1]


def activations() -> None:
    for op in ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"]:
        case(op, EDGES)
        case(op, rand(4, dtype=np.float16))
        case(op, np.float64([-30, -1e-9, 0.5, 20]))
        case(f"{op}Grad", [2.0] * 6, [-1.5, -0.5, 0.0, 0.5, 6.0, 7.0])
    case("Relu6", [-1, 3, 9])
    case("LeakyRelu", [-1.0, 2.0], alpha=3.0)
    case("ReluGrad", [INF, 1.0, NAN], [-1.0, NAN, -1.0])
    case("ReluGrad", rand(2), rand(1))
    for op in ["Softmax", "LogSoftmax"]:
        for shape in [(2, 3), (1, 5), (2, 1, 2), (3,), (2, 0), ()]:
            case(op, rand(*shape))
        case(op, [[1000.0, 999.0], [-INF, 0.0], [-INF, -INF], [INF, 0.0], [NAN, 0.0]])
        case(op, rand(2, 3, dtype=bf16))
    for shape in [(2, 3), (1, 3), (2, 2)]:
        case("SoftmaxCrossEntropyWithLogits", rand(2, 3), abs(rand(*shape)) / 4)
    case("SoftmaxCrossEntropyWithLogits", [[-INF, 0.0]], [[0.0, 1.0]])
    for labels in [[2, 0], [3, 0], [-1, 0], [0]]:
        case("SparseSoftmaxCrossEntropyWithLogits", rand(2, 3), labels)
    case("SparseSoftmaxCrossEntropyWithLogits", [[-INF, 0.0]], [1])
    case("SparseSoftmaxCrossEntropyWithLogits", rand(2, 0), [0, 0])


def normalisations() -> None:
    for shape in [(2, 2), (3, 2), (1, 2, 2), (2,), (2, 3)]:
        case("BiasAdd", rand(*shape), rand(2))
        case("BiasAdd", rand(*shape), rand(2), data_format="NCHW")
    case("BiasAdd", rand(2, 2), rand(1))
    case("BiasAddV1", [[1, 2]], [3, 4])
    for layout in ["NHWC", "NCHW"]:
        case("BiasAddGrad", rand(2, 3, 2), data_format=layout)
    x, dy, scale, offset, mean = rand(2, 1, 2, 2), rand(2, 1, 2, 2), rand(2), rand(2), rand(2)
    statistics = mean, np.float32([0.5, 2])
    for version in ["", "V2", "V3"]:
        op, extra = f"FusedBatchNormGrad{version}", [rand(0)] if version == "V3" else []
        for training in [False, True]:
            norm = f"FusedBatchNorm{version}"
            case(
                norm,
                x,
                scale,
                offset,
                *statistics,
                outputs=5 if training else 3,
                is_training=training,
            )
            case(op, dy, x, scale, *statistics, *extra, outputs=3, is_training=training)
    op = "FusedBatchNormV3"
    case(op, x, scale, offset, rand(0), rand(0), outputs=5, epsilon=0.5)
    case(op, x, scale, offset, *statistics, outputs=5, exponential_avg_factor=0.25)
    case(op, x.astype(np.float16), scale, offset, *statistics, outputs=3, is_training=False)
    case(op, rand(1, 2, 1, 2, 2), scale, offset, *statistics, outputs=3, data_format="NDHWC")
    case(op, rand(1, 1, 1, 2), scale, offset, *statistics, outputs=3)
    case(op, rand(0, 1, 1, 2), scale, offset, *statistics, outputs=3)
    case(op, x, rand(3), offset, *statistics)
    case(op, rand(2, 2), scale, offset, *statistics)
    channels_first(op, x, scale, offset, *statistics)
    channels_first("FusedBatchNormGrad", dy, x, scale, *statistics, images=[0, 1])
    for scaled in [False, True]:
        attrs = {"variance_epsilon": 0.25, "scale_after_normalization": scaled}
        retired_case("BatchNormWithGlobalNormalization", x, *statistics, offset, scale, **attrs)
    case("LRN", rand(1, 1, 2, 3))
    case("LRN", rand(1, 1, 2, 5), depth_radius=1, bias=2.0, alpha=0.5, beta=0.75)
    image = rand(1, 1, 2, 4)
    normalised = tf.nn.lrn(image, 1, beta=0.75).numpy()
    case("LRNGrad", rand(1, 1, 2, 4), image, normalised, depth_radius=1, beta=0.75)


def convolutions() -> None:
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}
    settings: list[dict[str, Any]] = [
        {"strides": ONES, "padding": "VALID"},
        {"strides": [1, 2, 2, 1], "padding": "SAME"},
        {"strides": [1, 3, 3, 1], "padding": "VALID"},
        {"strides": [1, 2, 2, 1], **explicit},
    ]
    for op, outputs in [("Conv2D", 3), ("DepthwiseConv2dNative", 2)]:
        for attrs in settings:
            x, kernel = rand(2, 4, 3, 2), rand(3, 2, 2, outputs)
            case(op, x, kernel, **attrs)
            case(op, rand(1, 5, 2, 2), kernel, **attrs)
            dy = rand(*getattr(tf.raw_ops, op)(input=x, filter=kernel, **attrs).shape)
            case(f"{op}BackpropInput", x.shape, kernel, dy, **attrs)
            case(f"{op}BackpropFilter", x, kernel.shape, dy, **attrs)
        channels_first(op, x, kernel, **attrs)
        channels_first(f"{op}BackpropInput", x.shape, kernel, dy, images=[0, 2], **attrs)
        channels_first(f"{op}BackpropFilter", x, kernel.shape, dy, images=[0, 2], **attrs)
        for shape in [(0, 3, 3, 2), (1, 2, 3, 2), (1, 1, 3, 2), (1, 3, 3, 3), (3, 3, 2)]:
            case(op, rand(*shape), kernel, **settings[0])
        case(op, x, kernel, strides=[2, 1, 1, 1], padding="SAME")
    for dtype in [np.float16, np.float64, np.int32]:
        case("Conv2D", rand(1, 3, 2, 1, dtype=dtype), rand(2, 2, 1, 1, dtype=dtype), **settings[1])
    dilated = {"strides": ONES, "padding": "SAME", "dilations": [1, 2, 3, 1]}
    case("Conv2D", rand(1, 4, 4, 1), rand(2, 2, 1, 2), **dilated)
    case("Conv2D", rand(1, 7, 4, 1), rand(2, 2, 1, 2), **dilated | settings[1])
    case("Conv2D", rand(1, 2, 3, 4), rand(1, 2, 2, 4), **settings[0])
    case("Conv2D", rand(1, 2, 3, 4), rand(1, 2, 2, 3), **settings[0])
    case("Conv2D", rand(1, 5, 4, 1), rand(2, 3, 1, 1), strides=[1, 3, 2, 1], padding="SAME")
    case("Conv2D", rand(1, 1, 1, 1), rand(4, 1, 1, 1), strides=[1, 2, 1, 1], padding="VALID")
    case("Conv2DBackpropInput", [3, 4], rand(2, 2, 1, 2), rand(1, 2, 2, 2), **settings[1])
    case("Conv2DBackpropInput", [1, 9, 4, 1], rand(2, 2, 1, 2), rand(1, 2, 2, 2), **settings[1])
    case("Conv2DBackpropInput", [1, 4, 4, 1], rand(1, 1, 1, 2), rand(1, 2, 2, 2), **settings[1])
    for padding in ["SAME", "VALID"]:
        x, kernel = rand(1, 3, 3, 2, 2), rand(2, 2, 1, 2, 1)
        attrs = {"strides": [1, 2, 1, 2, 1], "padding": padding}
        dy = rand(*tf.raw_ops.Conv3D(input=x, filter=kernel, **attrs).shape)
        case("Conv3D", x, kernel, **attrs)
        case("Conv3DBackpropInputV2", x.shape, kernel, dy, **attrs)
        case("Conv3DBackpropFilterV2", x, kernel.shape, dy, **attrs)
        window = {"strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": padding}
        case("ExtractImagePatches", count(1, 3, 4, 2), ksizes=[1, 2, 2, 1], **window)
        image, element = shuffled(1, 3, 4, 2), count(2, 2, 2) / 16
        dy = rand(*tf.raw_ops.Dilation2D(input=image, filter=element, **window).shape)
        case("Dilation2D", image, element, **window)
        for op in ["Dilation2DBackpropInput", "Dilation2DBackpropFilter"]:
            case(op, image, element, dy, **window)
            case(op, image // 9, element * 0, dy, **window)
        case("ExtractVolumePatches", count(1, 3, 2, 2, 1), ksizes=[1, 2, 2, 1, 1], **attrs)
    channels_first("Conv3D", x, kernel, **attrs)
    sparse = {"strides": [1, 1, 5, 4, 1], "padding": "SAME"}
    case("ExtractVolumePatches", count(1, 1, 4, 7, 1), ksizes=[1] * 5, **sparse)
    case("Conv3D", count(1, 1, 4, 7, 1), count(1, 1, 1, 1, 1), **sparse)
    for op in ["MaxPool3D", "AvgPool3D"]:
        case(op, count(1, 1, 4, 7, 1), ksize=[1] * 5, **sparse)


def pools() -> None:
    for padding in ["SAME", "VALID"]:
        for size, step in [([1, 3, 2, 1], [1, 2, 1, 1]), ([1, 2, 2, 1], [1, 3, 3, 1])]:
            attrs: dict[str, Any] = {"ksize": size, "strides": step, "padding": padding}
            x = shuffled(2, 4, 3, 2)
            y = tf.raw_ops.MaxPool(input=x, **attrs).numpy()
            for op in ["MaxPool", "AvgPool"]:
                case(op, x, **attrs)
                case(op, rand(1, 5, 2, 1), **attrs)
            case("MaxPoolV2", x, size, step, padding=padding)
            case("AvgPoolGrad", x.shape, rand(*y.shape), **attrs)
            case("MaxPoolGrad", x // 9, y // 9, rand(*y.shape), **attrs)
            case("MaxPoolWithArgmax", x // 9, include_batch_in_index=padding == "SAME", **attrs)
        case("MaxPoolGradV2", x, y, rand(*y.shape), size, step, padding=padding)
        case("MaxPoolGradGrad", x, y, rand(*x.shape), **attrs)
        argmax = tf.raw_ops.MaxPoolWithArgmax(input=x, **attrs).argmax.numpy()
        case("MaxPoolGradWithArgmax", x, rand(*y.shape), argmax, **attrs)
        channels_first("MaxPool", x, **attrs)
        channels_first("AvgPool", x, **attrs)
        attrs = {"ksize": [1, 2, 2, 1, 1], "strides": [1, 2, 1, 2, 1], "padding": padding}
        x = shuffled(1, 3, 3, 2, 2)
        y = tf.raw_ops.MaxPool3D(input=x, **attrs).numpy()
        case("MaxPool3D", x, **attrs)
        case("AvgPool3D", x, **attrs)
        case("AvgPool3DGrad", x.shape, rand(*y.shape), **attrs)
        case("MaxPool3DGrad", x // 9, y // 9, rand(*y.shape), **attrs)
    attrs = {"ksize": [1, 2, 2, 1], "strides": ONES, "padding": "VALID"}
    for op in ["MaxPool", "AvgPool"]:
        for shape in [(0, 2, 2, 1), (1, 1, 2, 1), (2, 2, 1)]:
            case(op, rand(*shape), **attrs)
        case(op, rand(1, 2, 3, 1, dtype=np.float16), **attrs)
        case(op, np.full((1, 2, 2, 1), -INF, np.float32), **attrs)
        case(op, rand(1, 1, 2, 4), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID")
        case(op, rand(2, 1, 1, 1), ksize=[2, 1, 1, 1], strides=ONES, padding="VALID")
    case("MaxPool", rand(1, 2, 3, 1, dtype=np.int8), **attrs)
    attrs |= {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 1, 1, 0, 0]}
    case("MaxPool", rand(1, 2, 2, 1), **attrs)


def resizes() -> None:
    modes: list[dict[str, Any]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    for op in ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]:
        for mode in modes[: 2 if op == "ResizeArea" else 3]:
            for shape, size in [
                ((1, 2, 3, 1), [4, 5]),
                ((1, 5, 4, 1), [2, 3]),
                ((2, 2, 1, 2), [1, 2]),
            ]:
                case(op, rand(*shape), size, **mode)
        case(op, rand(1, 2, 2, 1, dtype=np.uint8), [4, 4])
        case(op, rand(0, 2, 2, 1), [1, 1])
        case(op, rand(1, 2, 2, 1), [0, 1])
        case(op, rand(1, 0, 2, 1), [1, 1])
        case(op, rand(2, 2, 1), [1, 1])
    for mode in modes:
        case("ResizeBilinearGrad", rand(1, 4, 2, 1), rand(1, 2, 3, 1), **mode)
        case("ResizeBicubicGrad", rand(1, 4, 2, 1), rand(1, 2, 3, 1), **mode)
        case("ResizeNearestNeighborGrad", rand(1, 4, 2, 1), [2, 3], **mode)
    case("ResizeBilinear", rand(1, 2, 2, 1), [3, 3], align_corners=True, half_pixel_centers=True)


FAMILIES = [activations, normalisations, convolutions, pools, resizes]
