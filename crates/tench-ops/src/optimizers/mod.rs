//! The optimizers. Each rule serves dense and sparse gradients, and both kinds of variable.

mod rules;

use rules::{Rule, Update};

use crate::formula::*;

/// The op on TF1's references and the op on resource variables, for each name and rule.
macro_rules! ops {
    ($prefix:literal, $apply:ident: $($name:literal $rule:ident),+ $(,)?) => {
        &[$(
            Op::lowered(concat!($prefix, $name), |cx| $apply(cx, &rules::$rule))
                .writes()
                .takes_refs(rules::$rule.variables)
                .gives_ref(),
            Op::lowered(concat!("Resource", $prefix, $name), |cx| $apply(cx, &rules::$rule))
                .writes(),
        )+]
    };
}

pub(crate) const FAMILIES: &[&[Op]] = &[
    ops!("Apply", dense:
        "Adadelta" ADADELTA, "Adagrad" ADAGRAD, "AdagradDA" ADAGRAD_DA, "AdagradV2" ADAGRAD_V2,
        "Adam" ADAM, "AdaMax" ADAMAX, "AddSign" ADD_SIGN, "CenteredRMSProp" CENTERED_RMS_PROP,
        "Ftrl" FTRL, "FtrlV2" FTRL_V2, "GradientDescent" DESCENT, "Momentum" MOMENTUM,
        "PowerSign" POWER_SIGN, "ProximalAdagrad" PROXIMAL_ADAGRAD,
        "ProximalGradientDescent" PROXIMAL_DESCENT, "RMSProp" RMS_PROP,
    ),
    ops!("SparseApply", sparse:
        "Adadelta" ADADELTA, "Adagrad" ADAGRAD, "AdagradDA" ADAGRAD_DA, "AdagradV2" ADAGRAD_V2,
        "CenteredRMSProp" CENTERED_RMS_PROP, "Ftrl" FTRL, "FtrlV2" FTRL_V2, "Momentum" MOMENTUM,
        "ProximalAdagrad" PROXIMAL_ADAGRAD, "ProximalGradientDescent" PROXIMAL_DESCENT,
        "RMSProp" RMS_PROP,
    ),
    &[
        Op::lowered("ResourceApplyAdamWithAmsgrad", |cx| dense(cx, &rules::AMSGRAD)).writes(),
        Op::lowered("ResourceApplyKerasMomentum", |cx| dense(cx, &rules::KERAS_MOMENTUM)).writes(),
        Op::lowered("ResourceSparseApplyKerasMomentum", |cx| sparse(cx, &rules::KERAS_MOMENTUM))
            .writes(),
    ],
];

/// The whole variables, the gradient and the scalars. `skipped` inputs follow the gradient.
fn operands<'a>(cx: &Lowering<'a>, rule: &Rule, skipped: usize) -> Lowered<Update<'a>> {
    let (count, expected) = (cx.input_count(), rule.variables + rule.scalars.len() + 1 + skipped);
    ensure!(count == expected, "expected {expected} inputs, got {count}");
    let state = (0..rule.variables).map(|index| cx.variable(index));
    let state = state.collect::<Lowered<Vec<_>>>()?;
    let (dtype, dims) = (state[0].dtype(), state[0].dims());
    state.iter().try_for_each(|&slot| expect_shape("each accumulator", slot, &dims))?;

    let at = rule.variables + rule.scalars_before_gradient;
    let positions = (rule.variables..at).chain(at + 1 + skipped..count);
    let mut scalars = Vec::new();
    for (&name, position) in rule.scalars.iter().zip(positions) {
        let scalar = cx.input(position)?;
        expect_rank(name, scalar, 0)?;
        scalars.push(if name == "global_step" { scalar.convert(dtype) } else { scalar });
    }
    let update = Update { state, gradient: cx.input(at)?, scalars };
    (rule.check)(cx, &update)?;
    Ok(update)
}

fn assign_all(cx: &Lowering, values: &[Expr]) -> Lowered<Outputs> {
    values.iter().enumerate().try_for_each(|(index, &value)| cx.assign(index, value))?;
    cx.outputs([])
}

fn dense(cx: &Lowering, rule: &Rule) -> Lowered<Outputs> {
    let update = operands(cx, rule, 0)?;
    expect_shape("the gradient", update.gradient, &update.state[0].dims())?;
    assign_all(cx, &(rule.apply)(cx, &update)?)
}

/// Updates one row after another, since a repeated index must see the earlier update.
fn sparse<'a>(cx: &Lowering<'a>, rule: &Rule) -> Lowered<Outputs> {
    let Update { state: whole, gradient, scalars } = operands(cx, rule, 1)?;
    let (b, indices) = (cx.builder(), cx.input(rule.variables + rule.scalars_before_gradient + 1)?);
    expect_min_rank("the variable", whole[0], 1)?;
    let ([count], rows) = (sizes("indices", indices)?, whole[0].dim(0));
    expect_shape("the gradient", gradient, &whole[0].dims_with(0, &count))?;
    let indices = indices.check_range("indices", &rows);
    if b.is_at_most(&count, 0) || b.is_at_most(&rows, 0) {
        return assign_all(cx, &whole);
    }

    let row = |x: Expr<'a>, at: Expr<'a>| x.dynamic_slice(&[0], &[at], &[Dim::ONE]);
    let mut open = b.begin_loop(&[&[b.scalar(DType::I64, 0)], &whole[..]].concat());
    let carried = Vec::from_iter(open.state().iter().map(|&value| b.expr(value)));
    let (trip, whole) = (carried[0], &carried[1..]);
    b.begin_body(&mut open, trip.lt(&count));
    let index = row(indices, trip).squeeze(&[0]);
    let state = whole.iter().map(|&x| row(x, index)).collect();
    let new_rows = (rule.apply)(cx, &Update { state, gradient: row(gradient, trip), scalars })?;
    let updated = whole.iter().zip(new_rows).map(|(x, new)| x.dynamic_update(new, &[0], &[index]));
    let next = Vec::from_iter([trip + 1].into_iter().chain(updated));
    assign_all(cx, &b.end_loop(open, &next)[1..])
}
