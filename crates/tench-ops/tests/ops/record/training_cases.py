"""Optimizers and fused recurrent cells."""

from itertools import product

import numpy as np
from recorder import case, rand, update_case

# For each rule: its variables, the scalars before and after the gradient, and its flag.
FTRL = "multiply_linear_by_lr"
ADAM = [0.75, 0.5, 0.25, 0.875, 0.625, 0.125]
WITH_SPARSE_FORM = {
    "Adadelta": (3, [0.5, 0.75, 0.125], [], None),
    "Adagrad": (2, [0.5], [], "update_slots"),
    "AdagradDA": (3, [], [0.5, 0.75, 0.25, np.int64(3)], None),
    "AdagradV2": (2, [0.5, 0.25], [], "update_slots"),
    "CenteredRMSProp": (4, [0.5, 0.75, 0.25, 40.0], [], None),
    "Ftrl": (3, [], [0.5, 2.0, 0.25, -0.5], FTRL),
    "FtrlV2": (3, [], [0.5, 2.0, 0.25, 0.125, -0.75], FTRL),
    "KerasMomentum": (2, [0.5], [0.75], "use_nesterov"),
    "Momentum": (2, [0.5], [0.75], "use_nesterov"),
    "ProximalAdagrad": (2, [0.5, 1.5, 0.25], [], None),
    "ProximalGradientDescent": (1, [0.5, 1.5, 0.25], [], None),
    "RMSProp": (3, [0.5, 0.75, 0.25, 0.125], [], None),
}
DENSE_ONLY = {
    "AdaMax": (3, ADAM[1:], [], None),
    "Adam": (3, ADAM, [], "use_nesterov"),
    "AdamWithAmsgrad": (4, ADAM, [], None),
    "AddSign": (2, [0.5, 1.5, 0.25, 0.75], [], None),
    "GradientDescent": (1, [0.5], [], None),
    "PowerSign": (2, [0.5, 1.5, 0.25, 0.75], [], None),
}


def optimizers():
    for name, (count, before, after, flag) in (WITH_SPARSE_FORM | DENSE_ONLY).items():
        for attrs in [{flag: False}, {flag: True}] if flag else [{}]:
            state = [rand(3, 2), *(abs(rand(3, 2)) + 1 for _ in range(count - 1))]
            update_case(f"ResourceApply{name}", state, *before, rand(3, 2), *after, **attrs)
            if name in WITH_SPARSE_FORM:
                inputs = [*before, rand(3, 2), [2, 0, 2], *after]
                update_case(f"ResourceSparseApply{name}", state, *inputs, **attrs)
                inputs = [*before, rand(2), np.int64([1, 1]), *after]
                update_case(
                    f"ResourceSparseApply{name}", [x[:, 0] for x in state], *inputs, **attrs
                )
    pair = [[1.0, 2.0], [3.0, 4.0]]
    for name in ["AdagradDA", "Ftrl", "FtrlV2", "ProximalAdagrad", "ProximalGradientDescent"]:
        count, before, after, _ = WITH_SPARSE_FORM[name]
        for at, factor in product(range(len(before + after)), [-1, 0]):
            scalars = [x * factor if i == at else x for i, x in enumerate(before + after)]
            head, tail = scalars[: len(before)], scalars[len(before) :]
            state = [pair[0], pair[1], pair[1]][:count]
            update_case(f"ResourceApply{name}", state, *head, pair[0], *tail)
            update_case(f"ResourceSparseApply{name}", state, *head, pair[0], [1, 0], *tail)
    update_case("ResourceApplyAdagrad", pair, [0.5], pair[0])
    update_case("ResourceApplyAdagrad", pair, 0.5, [1.0])
    update_case("ResourceApplyAdagrad", [pair[0], [1.0]], 0.5, pair[0])
    for indices in [[2], [-1], [0, 1], [[0]]]:
        update_case("ResourceSparseApplyAdagrad", pair, 0.5, [1.0], indices)


def recurrent_cells():
    def lstm():
        state = [rand(2, 2), rand(2, 2)]
        return [*state, rand(5, 8) / 4, rand(2), rand(2), rand(2), rand(8) / 2]

    def attrs(op, peephole):
        extra = {} if op.endswith("V2") else {"forget_bias": 0.5}
        return {"use_peephole": True, "cell_clip": 0.75, **extra} if peephole else {}

    for peephole in [False, True]:
        case("LSTMBlockCell", rand(2, 3), *lstm(), **attrs("", peephole))
        for op in ["BlockLSTM", "BlockLSTMV2"]:
            case(op, np.int64(3), rand(3, 2, 3), *lstm(), **attrs(op, peephole))
        saved = [rand(2, 2) / 4 for _ in range(8)]
        case("LSTMBlockCellGrad", rand(2, 3), *lstm(), *saved, use_peephole=peephole)
        for op in ["BlockLSTMGrad", "BlockLSTMGradV2"]:
            saved = [rand(3, 2, 2) / 4 for _ in range(9)]
            case(op, np.int64(3), rand(3, 2, 3), *lstm(), *saved, use_peephole=peephole)
    case("LSTMBlockCell", rand(2, 4), *lstm())
    case("BlockLSTM", np.int64(3), rand(3, 1, 3), *lstm())
    gru = [rand(2, 3), rand(2, 2), rand(5, 4) / 4, rand(5, 2) / 4, rand(4), rand(2)]
    case("GRUBlockCell", *gru)
    case("GRUBlockCell", *gru[:5], rand(3))
    case("GRUBlockCellGrad", *gru, *(rand(2, 2) / 4 for _ in range(4)))


FAMILIES = [optimizers, recurrent_cells]
