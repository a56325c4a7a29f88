//! The fused LSTM and GRU cells, and the fused LSTM over a sequence.

use crate::formula::*;

pub(super) const OPS: &[Op] = &[
    Op::lowered("LSTMBlockCell", lstm_cell),
    Op::lowered("BlockLSTM", lstm_sequence),
    Op::lowered("BlockLSTMV2", lstm_sequence),
    Op::lowered("GRUBlockCell", gru_cell),
];

/// `[x, h]` times `w`, plus `bias`. As two products, the first can leave a loop.
fn projected<'a>(x: Expr<'a>, h: Expr<'a>, w: Expr<'a>, bias: Expr<'a>) -> Expr<'a> {
    let (inputs, units) = (x.dim(1), h.dim(1));
    product(x, w.slice_axis(0, 0, &inputs)) + bias + product(h, w.slice_axis(0, inputs, units))
}

pub(super) struct Lstm<'a> {
    pub w: Expr<'a>,
    bias: Expr<'a>,
    /// The cell state's weights in the input, forget and output gates.
    pub peepholes: Option<[Expr<'a>; 3]>,
    /// Which quarters of `w` belong to the candidate and to the forget gate.
    pub quarters: [usize; 2],
    forget_bias: f64,
    cell_clip: f64,
}

impl<'a> Lstm<'a> {
    /// `given` is `cs_prev, h_prev, w, wci, wcf, wco, b`, for inputs of shape `[batch, inputs]`.
    pub fn new(cx: &Lowering, [batch, inputs]: [Dim; 2], given: [Expr<'a>; 7]) -> Result<Lstm<'a>> {
        let [cell, h, w, to_input, to_forget, to_output, bias] = given;
        let [_, units] = sizes("cs_prev", cell)?;
        let state = [batch, units.clone()];
        expect_shape("cs_prev", cell, &state)?;
        expect_shape("h_prev", h, &state)?;
        expect_shape("w", w, &[inputs + &units, &units * 4])?;
        expect_shape("b", bias, &[&units * 4])?;
        let has_peepholes = cx.attr_or("use_peephole", false)?;
        for (name, weights) in [("wci", to_input), ("wcf", to_forget), ("wco", to_output)] {
            expect_rank(name, weights, 1)?;
            if has_peepholes {
                expect_shape(name, weights, &state[1..])?;
            }
        }
        let is_v2 = cx.op.ends_with("V2");
        Ok(Lstm {
            w,
            bias,
            peepholes: has_peepholes.then_some([to_input, to_forget, to_output]),
            quarters: if is_v2 { [2, 1] } else { [1, 2] },
            forget_bias: if is_v2 { 0.0 } else { cx.attr_or("forget_bias", 1.0)? },
            cell_clip: cx.attr_or("cell_clip", if is_v2 { 0.0 } else { 3.0 })?,
        })
    }

    /// The outputs `i, cs, f, o, ci, co, h`.
    fn step(&self, x: Expr<'a>, cell: Expr<'a>, h: Expr<'a>) -> [Expr<'a>; 7] {
        let (gates, units) = (projected(x, h, self.w, self.bias), cell.dim(1));
        let quarter = |number: usize| gates.slice_axis(1, &units * number, &units);
        let gate = |sum: Expr<'a>, cell: Expr<'a>, peephole: usize| {
            self.peepholes.map_or(sum, |weights| sum + cell * weights[peephole]).logistic()
        };
        let (input, candidate) = (gate(quarter(0), cell, 0), quarter(self.quarters[0]).tanh());
        let forget = gate(quarter(self.quarters[1]) + self.forget_bias, cell, 1);
        let mut cell = input * candidate + forget * cell;
        if self.cell_clip > 0.0 {
            cell = cell.clamp(-self.cell_clip, self.cell_clip);
        }
        let (output, squashed) = (gate(quarter(3), cell, 2), cell.tanh());
        [input, cell, forget, output, candidate, squashed, output * squashed]
    }
}

fn lstm_cell(cx: &Lowering) -> Lowered<Outputs> {
    let [x, given @ ..] = cx.inputs::<8>()?;
    cx.outputs(Lstm::new(cx, sizes("x", x)?, given)?.step(x, given[0], given[1]))
}

/// The outputs are zero from step `seq_len_max` on.
fn lstm_sequence(cx: &Lowering) -> Lowered<Outputs> {
    let (b, [length, x, given @ ..]) = (cx.builder(), cx.inputs::<9>()?);
    let [steps, batch, inputs] = sizes("x", x)?;
    let lstm = Lstm::new(cx, [batch, inputs], given)?;
    expect_rank("seq_len_max", length, 0)?;
    let length = length.check_range("seq_len_max", &steps + 1);
    let zeros = b.zeros(x.dtype(), &[vec![steps.clone()], given[0].dims()].concat());
    if b.is_at_most(&steps, 0) {
        return cx.outputs([zeros; 7]);
    }

    let mut open = b.begin_loop(&[&[length.like(0), given[0], given[1]][..], &[zeros; 7]].concat());
    let state = Vec::from_iter(open.state().iter().map(|&value| b.expr(value)));
    let time = state[0];
    b.begin_body(&mut open, time.lt(length));
    let now = x.dynamic_slice(&[0], &[time], &[Dim::ONE]).squeeze(&[0]);
    let outputs = lstm.step(now, state[1], state[2]);
    let mut next = vec![time + 1, outputs[1], outputs[6]];
    for (all, output) in state[3..].iter().zip(outputs) {
        next.push(all.dynamic_update(output.expand(0), &[0], &[time]));
    }
    cx.outputs(b.end_loop(open, &next).split_off(3))
}

/// Checks `x, h_prev, w_ru, w_c, b_ru, b_c`, and gives the numbers of inputs and of units.
pub(super) fn gru_sizes(given: [Expr; 6]) -> Result<[Dim; 2]> {
    let [x, h, gate_weights, weights, gate_bias, bias] = given;
    let ([batch, inputs], [_, units]) = (sizes("x", x)?, sizes("h_prev", h)?);
    expect_shape("h_prev", h, &[batch, units.clone()])?;
    expect_shape("w_ru", gate_weights, &[&inputs + &units, &units * 2])?;
    expect_shape("w_c", weights, &[&inputs + &units, units.clone()])?;
    expect_shape("b_ru", gate_bias, &[&units * 2])?;
    expect_shape("b_c", bias, std::slice::from_ref(&units))?;
    Ok([inputs, units])
}

fn gru_cell(cx: &Lowering) -> Lowered<Outputs> {
    let given @ [x, h, gate_weights, weights, gate_bias, bias] = cx.inputs()?;
    let [_, units] = gru_sizes(given)?;
    let gates = projected(x, h, gate_weights, gate_bias).logistic();
    let (reset, keep) = (gates.slice_axis(1, 0, &units), gates.slice_axis(1, &units, &units));
    let candidate = projected(x, h * reset, weights, bias).tanh();
    cx.outputs([reset, keep, candidate, keep * (h - candidate) + candidate])
}
