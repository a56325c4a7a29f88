"""Transforms, random numbers, linear algebra, special functions, images and quantisation."""

from typing import Any

import numpy as np
import tensorflow as tf
from recorder import INF, NAN, Array, case, count, rand

F64, C64, C128 = np.float64, np.complex64, np.complex128


def fourier() -> None:
    for rank, suffix in [(1, ""), (2, "2D"), (3, "3D")]:
        for op in [f"FFT{suffix}", f"IFFT{suffix}"]:
            case(op, rand(2, 3, 2, dtype=C64))
            case(op, rand(1, 2, 5, dtype=C128))
            case(op, rand(2, 0, 2, dtype=C64))
            case(op, rand(*[2] * (rank - 1), dtype=C64))
        for lengths in [[2, 3, 4], [1, 2, 3], [2, 1, 1], [2, 3, 7], [2, 3, -1]]:
            case(f"RFFT{suffix}", rand(2, 3, 4), lengths[-rank:])
            case(f"IRFFT{suffix}", rand(2, 3, 3, dtype=C64), lengths[-rank:])
    case("RFFT", rand(7, dtype=F64), [7], Tcomplex=tf.complex128)
    case("IRFFT", rand(4, dtype=C128), [6], Treal=tf.float64)
    case("RFFT", rand(0, 4), [4])
    case("RFFT", rand(4), [2, 2])

    case("AudioSpectrogram", rand(12, 2), window_size=5, stride=3)
    case("AudioSpectrogram", rand(14, 1), window_size=4, stride=5, magnitude_squared=True)
    case("AudioSpectrogram", rand(3, 1), window_size=4, stride=1)
    case("AudioSpectrogram", rand(3, 1), window_size=1, stride=1)
    for rate in [16000, 8000, 6000, 0]:
        case("Mfcc", abs(rand(1, 2, 33)), rate, filterbank_channel_count=6, dct_coefficient_count=4)
    case("Mfcc", abs(rand(1, 1, 17)), 16000, lower_frequency_limit=300.0)
    case("Mfcc", abs(rand(1, 1, 9)), 16000, filterbank_channel_count=6)


def randoms() -> None:
    seed, keyed = [-3, 7], [np.uint64([2**63 + 5]), np.uint64([2**64 - 1, 9]), 1]
    floats = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
    for number, dtype in enumerate(floats):
        for op in ["RandomUniform", "RandomNormal", "TruncatedNormal"]:
            case(f"Stateless{op}", [3, 3], seed, dtype=dtype)
            case(f"Stateless{op}V2", [5], *keyed, dtype=dtype)
        for op in ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"]:
            case(op, [6], dtype=dtype, seed=number, seed2=-2)
    for whole in [np.int32, np.int64]:
        limits = whole(np.iinfo(whole).min), whole(np.iinfo(whole).max)
        for low, high in [(whole(-4), whole(9)), limits, (whole(3), whole(3))]:
            case("StatelessRandomUniformInt", [5], seed, low, high)
            case("StatelessRandomUniformIntV2", [5], *keyed, low, high)
        case("RandomUniformInt", [5], *limits, seed=1, seed2=2)
    for dtype in [tf.int32, tf.uint32, tf.int64, tf.uint64]:
        case("StatelessRandomUniformFullInt", [5], np.int64([2**40, 1]), dtype=dtype)
        case("StatelessRandomUniformFullIntV2", [3], *keyed, dtype=dtype)
    case("StatelessRandomGetKeyCounter", seed)
    case("StatelessRandomGetKeyCounterAlg", np.int64(seed))
    case("StatelessRandomUniform", [2], [1, 2, 3])
    case("StatelessRandomUniform", [-2], seed)
    case("StatelessRandomUniform", [2, 0], seed)
    for algorithm in [2, 3, 4]:
        case("StatelessRandomUniformV2", [2], *keyed[:2], algorithm)

    case("StatelessShuffle", count(7, 2), *keyed)
    case("RandomShuffle", count(9, dtype=np.int32), seed=4, seed2=1)
    case("RandomShuffle", 1.0, seed=4, seed2=2)
    logits = [[0.5, -INF, 2.0, 1.0], [NAN, 0.0, 0.0, 0.0], [-INF] * 4]
    case("StatelessMultinomial", logits, 7, seed)
    case("Multinomial", logits, 5, seed=1, seed2=3, output_dtype=tf.int32)
    case("StatelessMultinomial", rand(2, 0), 1, seed)
    case("StatelessMultinomial", logits, -1, seed)

    alphas, rates = [0.25, 1.0, 1.5, 40.0], [0.0, 0.5, 9.5, 10.0, 2000.0]
    case("StatelessRandomGammaV2", [4, 4], seed, F64(alphas))
    case("StatelessRandomGammaV3", [2, 4], *keyed, alphas)
    case("StatelessRandomGammaV2", [4, 3], seed, alphas)
    case("RandomGamma", [3], alphas, seed=5, seed2=6)
    case("StatelessRandomPoisson", [12, 5], seed, rates, dtype=tf.int32)
    case("RandomPoissonV2", [6], rates, seed=5, seed2=6)
    chances = [[0.0], [0.125], [0.5], [0.875], [1.0]]
    case("StatelessRandomBinomial", [6, 5, 3], seed, [0.0, 12.0, 300.0], chances)
    lows, highs = [-2.0, 0.25, 3.0, -INF, -0.5], [2.0, 0.5, 9.0, -1.0, 0.75]
    for real in [np.float32, F64]:
        parameters = [real(0.125), real(1.25), real(lows), real(highs)]
        case("StatelessParameterizedTruncatedNormal", [5, 5], seed, *parameters)
        case("ParameterizedTruncatedNormal", [5, 3], *parameters, seed=1, seed2=1)
    case("ParameterizedTruncatedNormal", [3, 35], 0.0, 1.0, 0.0, 1.0, seed=1, seed2=2)
    case("StatelessParameterizedTruncatedNormal", [2], seed, 0.0, 1.0, 1.0, 1.0)


def _regular(*batch: int, size: int = 3, dtype: Any = F64) -> Array:
    return np.asarray(rand(*batch, size, size, dtype=dtype) + 9 * np.eye(size), dtype)


def matrices() -> None:
    singular = F64([[1, 2], [2, 4]])
    square = ["MatrixDeterminant", "LogMatrixDeterminant", "MatrixInverse", "Lu", "Cholesky"]
    for op in [*square, "MatrixSquareRoot"]:
        for a in [_regular(2), _regular(dtype=C128), _regular(size=2, dtype=np.float32)]:
            case(op, a)
        for shape in [(0, 0), (0, 2, 2), (2, 3), (2,)]:
            case(op, rand(*shape))
    for op in square:
        case(op, singular)
        case(op, F64([[NAN, 1], [1, 1]]))
        case(op, F64([[0, 1, 3], [2, 0, 1], [-4, 1, 0]]))
    case("MatrixSquareRoot", F64([[1, -3], [3, 1]]))
    case("MatrixInverse", _regular(dtype=C128), adjoint=True)
    case("Lu", rand(3, 3, dtype=C128), output_idx_type=tf.int64)
    case("MatrixLogarithm", _regular(dtype=C128))
    case("MatrixLogarithm", C128([[2, 1], [0, 2]]))
    for shape in [(3, 2), (2, 3), (2, 2, 2), (2, 0)]:
        for dtype in [F64, C128]:
            case("Svd", rand(*shape, dtype=dtype), compute_uv=False, outputs=1)
            for full in [False, True][: 1 + (0 not in shape)]:
                case("Qr", rand(*shape, dtype=dtype), full_matrices=full)
    for dtype in [F64, C128]:
        case("SelfAdjointEigV2", rand(2, 4, 4, dtype=dtype), outputs=1)
    case("Eig", rand(4, 4, dtype=C128), Tout=tf.complex128, outputs=1)
    case("SelfAdjointEigV2", F64([[1, NAN], [NAN, 1]]))

    for adjoint in [False, True]:
        case("MatrixSolve", rand(3, 3, dtype=C128), rand(3, 2, dtype=C128), adjoint=adjoint)
        for lower in [False, True]:
            flags: dict[str, Any] = {"lower": lower, "adjoint": adjoint}
            case("MatrixTriangularSolve", _regular(dtype=C128), rand(2, 3, 1, dtype=C128), **flags)
            bands = rand(2, 2, 3, dtype=C128) + 6
            case("BandedTriangularSolve", bands, rand(3, 1, dtype=C128), **flags)
    for op in ["MatrixSolve", "MatrixTriangularSolve"]:
        case(op, F64([[0, 0], [0, 1]]), F64([[1], [1]]))
        case(op, _regular(2), rand(3, 3, 1, dtype=F64))
        case(op, _regular(), rand(2, 1, dtype=F64))
    for fast in [False, True]:
        for rows, columns in [(4, 2), (2, 3)]:
            a, rhs = rand(rows, columns, dtype=C128), rand(rows, 2, dtype=C128)
            case("MatrixSolveLs", a, rhs, F64(0.5), fast=fast)
        case("MatrixSolveLs", F64([[3, 6], [4, 8]]), F64([[1], [3]]), F64(0), fast=fast)
    case("MatrixSolveLs", singular, singular, F64(-1))
    for pivoting in [False, True]:
        for bands in [rand(3, 5, dtype=F64) + 0.25, F64([[1, 9], [0, 1], [9, 1]]), np.ones((3, 2))]:
            rhs = rand(bands.shape[1], 2, dtype=F64)
            case("TridiagonalSolve", bands, rhs, partial_pivoting=pivoting)
    case("TridiagonalSolve", rand(2, 3), rand(3, 1))
    for rows in [1, 4]:
        case("TridiagonalMatMul", *[rand(2, 1, rows) for _ in range(3)], rand(2, rows, 2))
    case("TridiagonalMatMul", *[rand(1, 3) for _ in range(3)], rand(2, 2))


def specials() -> None:
    bessels = [f"Bessel{kind}" for kind in "I0 I0e I1 I1e J0 J1 K0 K0e K1 K1e Y0 Y1".split()]
    for op in [*bessels, "Dawsn", "Digamma", "Expint", "FresnelCos", "FresnelSin", "Lgamma"]:
        case(op, F64([1e-12, 0.01, 0.5, 1.25, 1.99, 2.5, 6.25, 6.5, 19.5, 21, 39, 45, 300]))
        case(op, F64([0, -0.75, -3, -7.5, NAN]))
        case(op, F64([INF, -INF]))
        case(op, [0.25, 3.0])
    case("Spence", F64([-1, 0, 0.01, 0.49, 0.5, 1, 1.5, 1.6, 30, INF, NAN]))
    case("Ndtri", F64([-1, 0, 1e-200, 1e-9, 0.2, 0.3, 0.5, 0.75, 0.999, 1, 2, NAN]))
    case("Erfinv", F64([-2, -1, -0.99, -0.3, 0, 1e-5, 0.6, 1, NAN]))
    column = F64([-1, 0, 0.125, 1, 2, 3, 7.5, 60, NAN])[:, None]
    for op in ["Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad", "Zeta", "Polygamma"]:
        case(op, column, F64([-2.25, -1, 0, 0.25, 1.5, 8, 55, NAN]))
        case(op, [2.0, 3.0], [1.0, 2.0, 3.0])
    case("Igamma", 2.0, INF)
    case("Igammac", 2.0, INF)
    places = F64([-1, 0, 0.01, 0.4, 0.9, 1, 2, NAN])
    for a, b in [(0.5, 0.5), (2, 30), (200, 150), (0, 1), (1, 0), (0, 0), (-1, 1)]:
        case("Betainc", F64(a), F64(b), places)
    case("Betainc", [1.0], [1.0, 2.0], 0.5)


def image_edits() -> None:
    pixels = np.float32([[[1, 0, 0], [0.25, 0.5, 0.125], [0.5, 0.25, 0.75], [0, 0, 0]]] * 2)
    pixels[1] = [[0.5, 0.5, 0.5], [3, 1, 2], [-1, -2, -0.5], [0.75, 0.75, 0]]
    for op in ["RGBToHSV", "HSVToRGB"]:
        case(op, pixels)
        case(op, F64([0.5, 0.25, 1]))
        case(op, rand(2, 2))
    for op in ["AdjustHue", "AdjustSaturation", "AdjustContrastv2"]:
        for amount in [-0.375, 0.25, 2.5]:
            case(op, pixels, amount)
        case(op, pixels[0], 0.5)
        case(op, rand(1, 1, 2), 0.5)
        case(op, pixels, [0.5])

    batch = rand(2, 3, 4, 1)
    boxes, numbers = [[0.125, 0.25, 0.875, 1.0], [1.25, 0.75, -0.125, 0.0]], [1, 0]
    for size in [[4, 3], [1, 1]]:
        dy = rand(2, *size, 1)
        for method in ["bilinear", "nearest"]:
            case(
                "CropAndResize", batch, boxes, numbers, size, method=method, extrapolation_value=9.0
            )
            case(
                "CropAndResizeGradImage",
                dy,
                boxes,
                numbers,
                batch.shape,
                T=tf.float32,
                method=method,
            )
        case("CropAndResizeGradBoxes", dy, batch, boxes, numbers)
    case("CropAndResize", rand(1, 2, 2, 2, dtype=np.uint8), boxes, [0, 0], [2, 2])
    case("CropAndResize", batch, rand(0, 4), [], [2, 2])
    case("CropAndResize", batch, boxes, [0, 2], [2, 2])
    case("CropAndResize", batch, boxes, [0], [2, 2])
    case("CropAndResize", batch, boxes, numbers, [0, 2])
    case("CropAndResize", batch, [[0.0, 0.0, NAN, 1.0]], [0], [2, 2])

    image, motion = rand(1, 4, 3, 1), [[0.5, 1.75], [0.25, -1.0]]
    filters = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()
    for name in filters:
        for antialias in [False, True]:
            case("ScaleAndTranslate", image, [3, 4], *motion, kernel_type=name, antialias=antialias)
    case("ScaleAndTranslateGrad", rand(1, 3, 4, 1), image, *motion)
    case("ScaleAndTranslate", image, [2, 2], [0.0, 1.0], [0.0, 0.0])
    case("ScaleAndTranslate", image, [2, 2], *motion, kernel_type="sinc")

    warp = [[1.5, -0.75, -2.25, 0.5, 2.25, -4.5, 0.0625, -0.125]]
    for mode in ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]:
        for method in ["NEAREST", "BILINEAR"]:
            ways: dict[str, Any] = {"interpolation": method, "fill_mode": mode}
            case("ImageProjectiveTransformV3", image, warp, [5, 4], 7.0, **ways)
    small = rand(2, 3, 2, 2, dtype=np.uint8)
    case("ImageProjectiveTransformV2", small, warp, [3, 3], interpolation="BILINEAR")
    case("ImageProjectiveTransformV2", small, warp * 3, [3, 3], interpolation="NEAREST")

    for op in ["ExtractGlimpse", "ExtractGlimpseV2"]:
        for centered in [False, True]:
            for normalized in [False, True]:
                ways = {"centered": centered, "normalized": normalized, "uniform_noise": False}
                case(op, batch, [2, 3], [[0.25, -0.5], [1.0, 0.5]], noise="zero", **ways)
    case("ExtractGlimpse", np.ones((1, 2, 2, 1), np.float32), [3, 3], [[0.0, 0.0]])
    case("ExtractGlimpse", batch, [2, 2], [[0.0, 0.0]])

    frames = [[[0.25, 0.0, 0.75, 0.7], [-1.0, 0.5, 0.5, 2.0], [1.0, 0.0, 0.0, 1.0]]]
    for channels in [1, 2, 3]:
        canvas = np.full((1, 5, 4, channels), 2, np.float32)
        case("DrawBoundingBoxes", canvas, frames)
        case("DrawBoundingBoxesV2", canvas, frames, count(2, 3))


def quantisation() -> None:
    x = np.float32([[-7, -1.03, -0.26], [0, 0.5, 0.77], [1.5, 2.49, 6.5]])
    dy, lows, highs = count(3, 3), [-1.0, 0.0, 0.25], [2.0, 0.0, 3.0]
    grids: list[dict[str, Any]] = [{}, {"num_bits": 3, "narrow_range": True}, {"num_bits": 1}]
    for grid in grids:
        case("FakeQuantWithMinMaxArgs", x, **grid)
        case("FakeQuantWithMinMaxArgsGradient", dy, x, min=-1.0, max=2.0, **grid)
        case("FakeQuantWithMinMaxVarsPerChannel", x, lows, highs, **grid)
        case("FakeQuantWithMinMaxVarsPerChannelGradient", dy, x, lows, highs, **grid)
        for low, high in zip(lows, highs, strict=True):
            case("FakeQuantWithMinMaxVars", x, low, high, **grid)
            case("FakeQuantWithMinMaxVarsGradient", dy, x, low, high, **grid)
    case("FakeQuantWithMinMaxArgs", x, min=1.0, max=1.0)
    case("FakeQuantWithMinMaxVars", x, lows, highs)
    case("FakeQuantWithMinMaxVarsPerChannel", x, lows[:2], highs[:2])

    grids[2] = {"num_bits": 2, "signed_input": False, "round_mode": "HALF_UP"}
    for grid in [*grids, {"num_bits": 0}]:
        for given in [False, True]:
            case("QuantizeAndDequantizeV2", x, -1.0, 3.0, range_given=given, **grid)
        case("QuantizeAndDequantizeV4", x, lows, highs, axis=0, **grid)
    case("QuantizeAndDequantizeV2", x, 1.0, -1.0, range_given=True)
    case("QuantizeAndDequantizeV2", x, 0.0, 0.0, axis=2)
    case("QuantizeAndDequantizeV3", F64([-3, 0.4, 1.1]), F64(-2), F64(2), 4)
    case("QuantizeAndDequantizeV3", x, lows, highs, 3, axis=1)
    case("QuantizeAndDequantizeV4Grad", dy, x, -1.0, 2.0)
    case("QuantizeAndDequantizeV4Grad", dy, x, lows, highs, axis=1)

    for dtype in [tf.qint8, tf.quint8, tf.qint16, tf.quint16]:
        levels = np.array([[0, 1, 100], [127, 5, 64]], dtype.as_numpy_dtype)
        for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]:
            case("QuantizeV2", x, -1.25, 3.0, T=dtype, mode=mode)
            case("Dequantize", levels, -1.25, 3.0, mode=mode)
            if dtype == tf.qint8:
                case("QuantizeV2", x, lows, highs, T=dtype, mode=mode, axis=1, narrow_range=True)
                case("Dequantize", levels, lows, highs, mode=mode, axis=1, narrow_range=True)
    for mode in ["SCALED", "MIN_FIRST"]:
        ties = [-0.5, 0.5, 1.5, 2.5]
        case("QuantizeV2", ties, -127.0, 127.0, T=tf.qint8, mode=mode, round_mode="HALF_TO_EVEN")
    case("QuantizeV2", x, 1.0, -1.0, T=tf.qint8)


FAMILIES = [fourier, randoms, matrices, specials, image_edits, quantisation]
