//! The gradients of the fused LSTM and GRU ops, from the activations that those gave.

use super::recurrent::{Lstm, gru_sizes};
use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("LSTMBlockCellGrad", lstm_cell),
    Op::lowered("BlockLSTMGrad", lstm_sequence),
    Op::lowered("BlockLSTMGradV2", lstm_sequence),
    Op::lowered("GRUBlockCellGrad", gru_cell),
];

fn through_logistic<'a>(dy: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    y * (1.0 - y) * dy
}

fn through_tanh<'a>(dy: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    (1.0 - y.square()) * dy
}

/// The gradients of the `x` and the `h` that were projected by `w`.
fn through_projection<'a>(dy: Expr<'a>, w: Expr<'a>, inputs: &Dim) -> [Expr<'a>; 2] {
    let both = product(dy, w.transpose(&[1, 0]));
    [both.slice_axis(1, 0, inputs), both.slice_axis(1, inputs, w.dim(0) - inputs)]
}

fn expect_all(given: &[Expr], dims: &[Dim]) -> Result<()> {
    given.iter().try_for_each(|&x| expect_shape("each activation and gradient", x, dims))
}

/// The gradients of the old cell state, of the gates' sums, and of the three peepholes. `saved`
/// is `i, cs, f, o, ci, co`. Like TensorFlow, it ignores `cell_clip`.
fn lstm_step<'a>(
    lstm: &Lstm<'a>,
    old_cell: Expr<'a>,
    saved: [Expr<'a>; 6],
    [d_cell, d_h]: [Expr<'a>; 2],
) -> [Expr<'a>; 5] {
    let [input, cell, forget, output, candidate, squashed] = saved;
    let with_peephole = |sum: Expr<'a>, d_gate: Expr<'a>, number: usize| {
        lstm.peepholes.map_or(sum, |weights| sum + d_gate * weights[number])
    };
    let d_output = through_logistic(d_h * squashed, output);
    let d_cell = with_peephole(through_tanh(d_h * output, squashed) + d_cell, d_output, 2);
    let d_input = through_logistic(d_cell * candidate, input);
    let d_forget = through_logistic(d_cell * old_cell, forget);
    let mut d_gates = [d_input, d_forget, d_forget, d_output];
    d_gates[lstm.quarters[0]] = through_tanh(d_cell * input, candidate);

    let d_peephole = |products: Expr<'a>| {
        if lstm.peepholes.is_some() { products.sum(&[0]) } else { products.sum(&[0]).full_like(0) }
    };
    [
        with_peephole(with_peephole(d_cell * forget, d_input, 0), d_forget, 1),
        cell.builder().concat(&d_gates, 1),
        d_peephole(d_input * old_cell),
        d_peephole(d_forget * old_cell),
        d_peephole(d_output * cell),
    ]
}

fn lstm_cell(cx: &Lowering) -> Lowered<Outputs> {
    let all = cx.inputs::<16>()?;
    let lstm = Lstm::new(cx, sizes("x", all[0])?, std::array::from_fn(|at| all[1 + at]))?;
    expect_all(&all[8..], &all[1].dims())?;
    let saved = std::array::from_fn(|at| all[8 + at]);
    cx.outputs(lstm_step(&lstm, all[1], saved, [all[14], all[15]]))
}

fn lstm_sequence<'a>(cx: &Lowering<'a>) -> Lowered<Outputs> {
    let (b, all) = (cx.builder(), cx.inputs::<18>()?);
    let [length, x, first_cell, first_h, .., cs, _, _, _, _, h, d_cells, d_hs] = all;
    let [steps, batch, inputs] = sizes("x", x)?;
    let lstm = Lstm::new(cx, [batch, inputs.clone()], std::array::from_fn(|at| all[2 + at]))?;
    expect_all(&all[9..], &[vec![steps.clone()], first_cell.dims()].concat())?;
    expect_rank("seq_len_max", length, 0)?;
    let length = length.check_range("seq_len_max", &steps + 1);
    // One gradient for each of the inputs from `x` to `b`.
    let zeros = Vec::from_iter(all[1..9].iter().map(|input| input.full_like(0)));
    if b.is_at_most(&steps, 0) {
        return cx.outputs(zeros);
    }

    let mut open = b.begin_loop(&[&zeros[..], &[length]].concat());
    let mut state = Vec::from_iter(open.state().iter().map(|&value| b.expr(value)));
    b.begin_body(&mut open, state[8].gt(0));
    let time = state[8] - 1;
    let at =
        |x: Expr<'a>, time: Expr<'a>| x.dynamic_slice(&[0], &[time], &[Dim::ONE]).squeeze(&[0]);
    let before = |x: Expr<'a>, first: Expr<'a>| time.gt(0).select(at(x, time - 1), first);
    let saved = std::array::from_fn(|number| at(all[9 + number], time));
    let incoming = [state[1] + at(d_cells, time), state[2] + at(d_hs, time)];
    let [d_cell, d_gates, d_peepholes @ ..] =
        lstm_step(&lstm, before(cs, first_cell), saved, incoming);
    let [d_x, d_h] = through_projection(d_gates, lstm.w, &inputs);
    let projected = b.concat(&[at(x, time), before(h, first_h)], 1);
    state[0] = state[0].dynamic_update(d_x.expand(0), &[0], &[time]);
    (state[1], state[2], state[8]) = (d_cell, d_h, time);
    state[3] = state[3] + product(projected.transpose(&[1, 0]), d_gates);
    if lstm.peepholes.is_some() {
        state[4..7].iter_mut().zip(d_peepholes).for_each(|(sum, part)| *sum = *sum + part);
    }
    state[7] = state[7] + d_gates.sum(&[0]);
    cx.outputs(b.end_loop(open, &state).into_iter().take(8))
}

fn gru_cell(cx: &Lowering) -> Lowered<Outputs> {
    let [given @ .., reset, keep, candidate, d_new] = cx.inputs::<10>()?;
    let ([_, h, gate_weights, weights, ..], [inputs, _]) = (given, gru_sizes(given)?);
    expect_all(&[reset, keep, candidate, d_new], &h.dims())?;
    let d_candidate = through_tanh(d_new * (1.0 - keep), candidate);
    let [d_x, d_reset_h] = through_projection(d_candidate, weights, &inputs);
    let d_gates =
        [through_logistic(d_reset_h * h, reset), through_logistic(d_new * (h - candidate), keep)];
    let d_gates = cx.builder().concat(&d_gates, 1);
    let [gates_d_x, d_h] = through_projection(d_gates, gate_weights, &inputs);
    cx.outputs([gates_d_x + d_x, d_h + d_reset_h * reset + d_new * keep, d_candidate, d_gates])
}
