"""Element-wise math, reductions and products."""

import numpy as np
import tensorflow as tf
from recorder import INF, NAN, bf16, case, rand

EDGES = [-INF, -100.0, -2.5, -1.0, -0.5, 0.0, 1e-5, 0.5, 1.0, 1.5, 30.0, INF, NAN]
LEFT = [7.5, -7.5, 7.5, -7.5, 0.0, 0.0, 1.0, 6.0, INF, 2.0, -2.0, NAN, 1.0, 0.0, INF, 0.0]
RIGHT = [2.0, 2.0, -2.0, -2.0, 0.0, 3.0, 0.0, -3.0, 2.0, INF, INF, 1.0, NAN, NAN, 0.0, -1.0]


def unary() -> None:
    analytic = """Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Expm1 Inv Log Log1p Neg Reciprocal
        Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh"""
    real = "Abs Ceil Erf Erfc Floor IsFinite IsInf IsNan Rint Round"
    for op in analytic.split() + real.split():
        case(op, EDGES)
        case(op, np.float64([0.25, 1.75]))
    for op in [*analytic.split(), "Conj", "Real", "Imag", "Angle", "ComplexAbs"]:
        case(op, np.complex64([0.5 + 1j, -2 - 0.5j, -3 + 2j]))
    case("Angle", rand(3, dtype=np.complex128), Tout=tf.float64)
    for op in ["Abs", "Neg", "Sign", "Square", "Invert", "PopulationCount"]:
        case(op, np.int8([-128, -3, 0, 100]))
    case("Round", [1, -2])
    case("Exp", rand(3, dtype=np.float16))
    case("Tanh", rand(3, dtype=bf16))
    case("Exp", rand(0, 2))
    case("LogicalNot", [True, False])
    for target in [tf.bool, tf.int32, tf.int64, tf.float16, tf.bfloat16, tf.complex64]:
        case("Cast", [-1.7, 0.0, 0.3, 300.9, NAN, 1e10], DstT=target)
    for target in [tf.uint8, tf.int8, tf.float32, tf.bool, tf.uint64]:
        case("Cast", [-1, 0, 300], DstT=target)
    case("Cast", [True, False], DstT=tf.float32)
    case("Cast", np.complex64([1j, 0, 2.5]), DstT=tf.bool)
    case("Cast", np.complex64([1j, 0, 2.5]), DstT=tf.int32)
    for target in [tf.bfloat16, tf.float16]:
        case("Cast", [1.0077, -1.9999, NAN, INF], DstT=target, Truncate=True)
    case("Cast", np.float64([1.9999999999, -3.3]), DstT=tf.float32, Truncate=True)
    case("Bitcast", [1.0, -2.0], type=tf.int32)
    case("Bitcast", [1, -2], type=tf.uint8)
    case("Bitcast", rand(3, 2, dtype=np.int16), type=tf.int32)
    case("Bitcast", rand(3, 3, dtype=np.int16), type=tf.int32)
    case("Bitcast", rand(2, dtype=np.complex64), type=tf.float32)
    for values in [[1.0, 2.0], [1.0, INF], [NAN, 2.0]]:
        case("CheckNumerics", values, message="x")
    for values in [[1.0, 2.0, 2.5, -1.0, NAN], [1, 2, 3, -1]]:
        case("Bucketize", values, boundaries=[0.0, 2.0, 2.5])
    case("Bucketize", [1.0], boundaries=[2.0, 1.0])
    for value in [0.0, 2, [0], rand(0, 2), True]:
        case("ToBool", value)


def binary() -> None:
    ordered = """Add AddV2 Sub Mul Div FloorDiv FloorMod Mod TruncateDiv TruncateMod Maximum Minimum
        SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual"""
    floats = "RealDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py Pow"
    gradients = "InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad"
    for op in f"{ordered} {floats} {gradients} Atan2 ApproximateEqual".split():
        case(op, LEFT, RIGHT)
    for op in f"{ordered} BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift".split():
        case(op, [7, -7, 7, -7, 0, 6, -(2**31), 5], [2, 2, -2, -2, 5, -3, 3, 40])
    for op in f"Mul Div SquaredDifference Equal {floats} {gradients}".split():
        case(op, np.complex64([1 + 2j, -0.5j, 3]), np.complex64([2 - 1j, 3, 1 + 1j]))
    for op in ["Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod"]:
        if "Truncate" not in op:  # For those TensorFlow calls the user's mistake INTERNAL.
            case(op, [1, 2], [1, 0])
        case(op, np.zeros(0, np.int32), 0)
        case(op, np.int64([[9], [-9]]), np.int64([4, -4]))
    for op in ["FloorDiv", "FloorMod", "Sub", "RightShift", "LeftShift"]:
        case(op, np.uint8([200, 3, 255]), np.uint8([7, 4, 100]))
    for op in ["FloorDiv", "FloorMod", "Xlogy", "SquaredDifference"]:
        case(op, np.float16([7.5, -3, 0.5]), np.float16([2, 2.5, 3]))
    case("Pow", [2, -3, 0, 7], [5, 3, 0, 1])
    case("Pow", [2, 1], [1, -1])
    for exponent in [2.0, 3.0, 0.5, -1.0, 0.0]:
        case("Pow", EDGES, exponent)
    shapes = (
        [(2, 3), (2, 3)],
        [(4, 3), (4, 3)],
        [(2, 1), (1, 3)],
        [(1, 3), (2, 3)],
        [(1, 1), (1, 1)],
    )
    for x, y in [*shapes, [(2, 3), (3,)], [(), (2,)], [(0, 3), (1, 3)], [(2, 3), (3, 3)]]:
        case("Sub", rand(*x), rand(*y))
    for op in ["Equal", "NotEqual"]:
        case(op, [1, 2], [1, 2, 3], incompatible_shape_error=False)
        case(op, [1, 2], [1, 3], incompatible_shape_error=False)
        case(op, [1, 2], [1, 2, 3])
    for op in ["LogicalAnd", "LogicalOr", "Equal"]:
        case(op, [[True], [False]], [True, False])
    case("TanhGrad", rand(2), rand(3))
    case("ApproximateEqual", [1.0, 1.0], [1.25, 1.5], tolerance=0.5)
    case("NextAfter", LEFT, RIGHT)
    case("Complex", rand(2, 1), rand(2))
    case("AddN", rand(2, 2), rand(2, 2), rand(2, 2))
    case("AddN", rand(2), rand(1))
    case("ClipByValue", EDGES, -1.0, 1.0)
    case("ClipByValue", [1, 5, 9], [2, 2, 2], 6)
    case("ClipByValue", [1.0, 5.0], 4.0, 2.0)
    case("ClipByValue", [1.0, 5.0], [4.0, 4.0], [2.0, 2.0])
    case("ClipByValue", [1.0, 5.0], 4.0, [2.0, 2.0])
    case("ClipByValue", [1.0, 5.0], [4.0, 4.0], 2.0)
    case("ClipByValue", rand(2, 2), rand(2), 1.0)
    case("ClipByValue", np.complex64([3 - 2j, 1j]), np.complex64(1 - 1j), np.complex64(2 + 2j))
    for op in ["Select", "SelectV2"]:
        for condition in [(2, 2), (2,), (), (3,), (1, 2)]:
            case(op, rand(*condition, dtype=bool), rand(2, 2), rand(2, 2))
        case(op, [True, False], rand(2), 1.0)
    case("Cross", rand(2, 3), rand(2, 3))
    case("Cross", rand(2), rand(2))


def reductions() -> None:
    for op in ["Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"]:
        for axes in [1, [0, -1], [], [1, 1], [3]]:
            case(op, rand(2, 3, 2), axes)
        case(op, rand(3, 1, 2), 1)
        case(op, rand(2, 3), np.int64([-1]), keep_dims=True)
        case(op, rand(2, 0), 1)
        case(op, rand(2, 0, dtype=np.int32), 1)
        case(op, rand(2, 5, dtype=np.int32), 1)
        case(op, rand(20, dtype=np.float16) / 4, 0)
        case(op, [[1.0, NAN, 2.0], [INF, 0.0, 1.0]], 1)
        case(op, -2.0, [])
    for op in ["Sum", "Mean", "Prod", "EuclideanNorm"]:
        case(op, rand(2, 3, dtype=np.complex64), 0)
    case("Sum", 2.0, 0)
    case("Sum", rand(2, 2), [[0], [1]])
    case("Mean", np.uint8([200, 250, 100]), 0)
    case("Mean", np.int8([-100, -120, -3]), 0)
    case("Mean", [2**31 - 1, 2**31 - 3], 0)
    for op in ["All", "Any"]:
        case(op, [[True, True], [True, False], [False, False]], 1)
        case(op, rand(0, 2, dtype=bool), 0, keep_dims=True)
    for op in ["ArgMax", "ArgMin"]:
        for axis in [0, -1, 2, [0]]:
            case(op, rand(3, 4), axis)
        case(op, rand(5, 2), -1)
        case(op, [[1, 3, 3, 1], [2, 2, 2, 2]], 1, output_type=tf.int32)
        case(op, [[1.0, NAN, 3.0], [NAN, 1.0, 0.0], [NAN] * 3, [-INF] * 3, [INF] * 3], 1)
        case(op, [False, True, True], 0)
        case(op, rand(2, 0), 1)
        case(op, rand(0, 2), 1)
    for op in ["Cumsum", "Cumprod", "CumulativeLogsumexp"]:
        for exclusive in [False, True]:
            case(op, rand(2, 4), 1, exclusive=exclusive)
            case(op, rand(3, 2), -2, exclusive=exclusive, reverse=True)
            case(op, rand(2, 0), 1, exclusive=exclusive)
        case(op, rand(2), 1)
    case("Cumsum", [1, 2, 3], 0)
    case("CumulativeLogsumexp", [-INF, -INF, -500.0, 0.0, 500.0, 1.0], 0)
    case("L2Loss", rand(2, 3))
    for k in [0, 2, 5, 6, -1]:
        case("TopKV2", [[1.0, 3.0, 3.0, -1.0, 2.0], [0.0, 0.0, 0.0, 5.0, -INF]], k)
    case("TopKV2", rand(2, 2, 3, dtype=np.int64), np.int64(2), index_type=tf.int64)
    case("TopKV2", 1.0, 1)
    scores = [[1.0, 2.0, 2.0], [3.0, 2.0, 1.0], [NAN, 1.0, 0.0], [1.0, INF, 0.0], [0.0, 1.0, 2.0]]
    for k in [1, 2]:
        case("InTopKV2", scores, [2, 1, 1, 0, 3], k)
    case("InTopK", rand(2, 3), [0, 1], k=2)
    for n, reverse in [(0, False), (2, True), (4, False)]:
        case("NthElement", rand(2, 4), n, reverse=reverse)
    for op in ["LowerBound", "UpperBound"]:
        case(op, [[0, 3, 3, 9], [1, 2, 3, 4]], [[3, -1, 10], [2, 4, 0]])
        case(op, rand(1, 0), rand(1, 2), out_type=tf.int64)


def products() -> None:
    for rows in [3, 1, 0]:
        case("MatMul", rand(rows, 2), rand(2, 4))
    case("MatMul", rand(2, 3), rand(4, 2), transpose_a=True, transpose_b=True)
    case("MatMul", rand(2, 0), rand(0, 2))
    case("MatMul", rand(2, 3), rand(2, 3))
    case("MatMul", rand(3), rand(3, 2))
    for dtype in [np.int32, np.float16, np.float64, np.complex64]:
        case("MatMul", rand(2, 3, dtype=dtype), rand(2, 3, dtype=dtype), transpose_b=True)
    pairs = [(2, 2, 3), (2, 3, 2)], [(2, 2, 3), (3, 2)], [(2, 3), (2, 3, 1)], [(0, 2, 3), (1, 3, 2)]
    for x, y in [*pairs, [(2, 1, 1, 3), (3, 3, 2)], [(2, 1, 3), (3, 3, 1)], [(3,), (3, 1)]]:
        case("BatchMatMulV2", rand(*x), rand(*y))
    case("SparseMatMul", rand(3, 2), rand(3, 1, dtype=bf16), transpose_a=True)
    case("BatchMatMul", rand(2, 1, 3), rand(2, 3, 2))
    case("BatchMatMul", rand(2, 1, 3), rand(1, 3, 2))
    complexes = rand(2, 3, 2, dtype=np.complex64), rand(2, 1, 3, dtype=np.complex64)
    case("BatchMatMulV2", *complexes, adj_x=True, adj_y=True)
    case("BatchMatMulV3", np.int8([[100, 100]]), np.int8([[100], [3]]), Tout=tf.int32)
    equations = {
        "ij,jk->ik": [(2, 3), (3, 2)],
        "bij,bkj->bik": [(2, 2, 3), (2, 2, 3)],
        "abc,cde->abde": [(2, 1, 3), (3, 2, 2)],
        "aecd,abcd->acbe": [(1, 2, 2, 3), (1, 3, 2, 3)],
        "...ij,...jk->...ik": [(2, 1, 2, 3), (2, 3, 1)],
        "i...,i->...": [(2, 3, 2), (2,)],
        "i,j->ji": [(2,), (3,)],
        "ij,ij->ij": [(2, 3), (2, 3)],
        "ij,k->": [(2, 3), (2,)],
        "iij,jk->ki": [(2, 2, 3), (3, 2)],
        "ii->": [(3, 3)],
        "iji->ij": [(2, 3, 2)],
        "i->ii": [(3,)],
        "...i->i...": [(2, 1, 3)],
        "...i->i": [(2, 3)],
        "ab,bc->ac": [(2, 3), (1, 2)],
        "abc->a": [(2, 3)],
        "ik,kj->ij": [(2, 0), (0, 2)],
    }
    for equation, shapes in equations.items():
        case("Einsum", *(rand(*shape) for shape in shapes), equation=equation)


FAMILIES = [unary, binary, reductions, products]
