//! How each optimizer turns a gradient into new values of a variable and its accumulators.

use tench_graph::Node;

use crate::formula::*;

pub(super) struct Update<'a> {
    /// The variable, then its accumulators.
    pub state: Vec<Expr<'a>>,
    pub gradient: Expr<'a>,
    pub scalars: Vec<Expr<'a>>,
}

impl<'a> Update<'a> {
    /// The first `V` of the state, the gradient, and the first `S` scalars.
    fn parts<const V: usize, const S: usize>(&self) -> ([Expr<'a>; V], Expr<'a>, [Expr<'a>; S]) {
        let scalars = std::array::from_fn(|index| self.scalars[index]);
        (std::array::from_fn(|index| self.state[index]), self.gradient, scalars)
    }
}

type State<'a> = Result<Vec<Expr<'a>>>;
type Apply = for<'a> fn(&Node, &Update<'a>) -> State<'a>;

/// An op's inputs are the variables, and then the scalars with the gradient among them.
pub(super) struct Rule {
    pub variables: usize,
    pub scalars: &'static [&'static str],
    pub scalars_before_gradient: usize,
    /// Refuses scalars that are out of range.
    pub check: fn(&Node, &Update) -> Result<()>,
    pub apply: Apply,
}

/// A rule whose gradient comes last, and whose scalars may have any value.
const fn rule(variables: usize, scalars: &'static [&'static str], apply: Apply) -> Rule {
    Rule { variables, scalars, scalars_before_gradient: scalars.len(), check: |_, _| Ok(()), apply }
}

const ADAM_SCALARS: &[&str] = &["beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon"];
const RMS_SCALARS: &[&str] = &["lr", "rho", "momentum", "epsilon"];

pub(super) const DESCENT: Rule = rule(1, &["alpha"], descent);
pub(super) const PROXIMAL_DESCENT: Rule = rule(1, &["alpha", "l1", "l2"], proximal_descent);
pub(super) const ADADELTA: Rule = rule(3, &["lr", "rho", "epsilon"], adadelta);
pub(super) const ADAGRAD: Rule = rule(2, &["lr"], adagrad);
pub(super) const ADAGRAD_V2: Rule = rule(2, &["lr", "epsilon"], adagrad);
pub(super) const PROXIMAL_ADAGRAD: Rule =
    Rule { check: check_proximal_adagrad, ..rule(2, &["lr", "l1", "l2"], proximal_adagrad) };
pub(super) const ADAGRAD_DA: Rule =
    Rule { scalars_before_gradient: 0, ..rule(3, &["lr", "l1", "l2", "global_step"], adagrad_da) };
pub(super) const FTRL: Rule = Rule {
    scalars_before_gradient: 0,
    check: check_ftrl,
    ..rule(3, &["lr", "l1", "l2", "lr_power"], ftrl)
};
pub(super) const FTRL_V2: Rule =
    Rule { scalars: &["lr", "l1", "l2", "l2_shrinkage", "lr_power"], ..FTRL };
pub(super) const MOMENTUM: Rule =
    Rule { scalars_before_gradient: 1, ..rule(2, &["lr", "momentum"], momentum) };
pub(super) const KERAS_MOMENTUM: Rule = Rule { apply: keras_momentum, ..MOMENTUM };
pub(super) const ADAM: Rule = rule(3, ADAM_SCALARS, adam);
pub(super) const AMSGRAD: Rule = rule(4, ADAM_SCALARS, adam);
pub(super) const ADAMAX: Rule =
    rule(3, &["beta1_power", "lr", "beta1", "beta2", "epsilon"], adamax);
pub(super) const RMS_PROP: Rule = rule(3, RMS_SCALARS, rms_prop);
pub(super) const CENTERED_RMS_PROP: Rule = rule(4, RMS_SCALARS, centered_rms_prop);
pub(super) const ADD_SIGN: Rule = rule(2, &["lr", "alpha", "sign_decay", "beta"], add_sign);
pub(super) const POWER_SIGN: Rule = rule(2, &["lr", "logbase", "sign_decay", "beta"], power_sign);

/// A moving average that keeps the share `decay` of its old value.
fn averaged<'a>(old: Expr<'a>, new: Expr<'a>, decay: Expr<'a>) -> Expr<'a> {
    old + (new - old) * (1.0 - decay)
}

/// If it is wanted, moves `x` towards zero by `amount`, but not past it.
fn shrunk<'a>(x: Expr<'a>, amount: Expr<'a>, is_wanted: Expr<'a>) -> Expr<'a> {
    is_wanted.select(x.sign() * (x.abs() - amount).max(0), x)
}

fn proximal_step<'a>(x: Expr<'a>, g: Expr<'a>, [rate, l1, l2]: [Expr<'a>; 3]) -> Expr<'a> {
    shrunk(x - g * rate, rate * l1, l1.gt(0)) / (l2 * rate + 1)
}

fn descent<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x], g, [rate]) = update.parts();
    Ok(vec![x - g * rate])
}

fn proximal_descent<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x], g, scalars) = update.parts();
    Ok(vec![proximal_step(x, g, scalars)])
}

fn adadelta<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, squares, steps], g, [rate, rho, epsilon]) = update.parts();
    let squares = squares * rho + g.square() * (1.0 - rho);
    let step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * g;
    Ok(vec![x - step * rate, squares, steps * rho + step.square() * (1.0 - rho)])
}

fn adagrad<'a>(node: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, squares], g, [rate]) = update.parts();
    let squares = if node.attr_or("update_slots", true)? { squares + g.square() } else { squares };
    let step = match update.scalars.get(1) {
        Some(&epsilon) => g * rate / (squares.sqrt() + epsilon),
        None => g * rate * squares.rsqrt(),
    };
    Ok(vec![x - step, squares])
}

fn check_penalties(l1: Expr, l2: Expr) {
    l1.ge(0).check(Code::InvalidArgument, "l1 must not be negative");
    l2.ge(0).check(Code::InvalidArgument, "l2 must not be negative");
}

fn check_proximal_adagrad(_: &Node, update: &Update) -> Result<()> {
    let ([], _, [rate, l1, l2]) = update.parts();
    rate.gt(0).check(Code::InvalidArgument, "lr must be positive");
    check_penalties(l1, l2);
    Ok(())
}

fn proximal_adagrad<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, squares], g, [rate, l1, l2]) = update.parts();
    let squares = squares + g.square();
    Ok(vec![proximal_step(x, g, [rate * squares.rsqrt(), l1, l2]), squares])
}

fn adagrad_da<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([_, sums, squares], g, [rate, l1, l2, step]) = update.parts();
    let (sums, squares) = (sums + g, squares + g.square());
    let x = -rate * shrunk(sums, l1 * step, l1.gt(0)) / (l2 * step * rate + squares.sqrt());
    Ok(vec![x, sums, squares])
}

/// Only TensorFlow's sparse kernels refuse anything.
fn check_ftrl(node: &Node, update: &Update) -> Result<()> {
    if !node.op.contains("Sparse") {
        return Ok(());
    }
    let ([], _, [rate, l1, l2]) = update.parts();
    let allows_zero = node.attr_or("multiply_linear_by_lr", false)?;
    let is_valid = if allows_zero { rate.ge(0) } else { rate.gt(0) };
    is_valid.check(Code::InvalidArgument, "lr must be positive");
    check_penalties(l1, l2);
    if let [_, _, _, shrinkage, _] = update.scalars[..] {
        shrinkage.ge(0).check(Code::InvalidArgument, "l2_shrinkage must not be negative");
    }
    let power = update.scalars[update.scalars.len() - 1];
    power.le(0).check(Code::InvalidArgument, "lr_power must not be positive");
    Ok(())
}

fn ftrl<'a>(node: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, squares, linear], g, [rate, l1, l2]) = update.parts();
    let pull = match update.scalars[..] {
        [_, _, _, shrinkage, _] => g + shrinkage * 2 * x,
        _ => g,
    };
    let (power, new_squares) = (-update.scalars[update.scalars.len() - 1], squares + g.square());
    let (old_scale, scale) = (squares.pow(power), new_squares.pow(power));
    let (linear, l1, quadratic) = match node.attr_or("multiply_linear_by_lr", false)? {
        true => {
            (linear + (pull * rate - (scale - old_scale) * x), l1 * rate, scale + l2 * 2 * rate)
        }
        false => (linear + (pull - (scale - old_scale) / rate * x), l1, scale / rate + l2 * 2),
    };
    // Only the dense kernels avoid dividing zero by zero.
    let x = match node.op.contains("Sparse") {
        true => (linear.clamp(-l1, l1) - linear) / quadratic,
        false => linear.abs().gt(l1).select((l1 * linear.sign() - linear) / quadratic, 0),
    };
    Ok(vec![x, new_squares, linear])
}

fn momentum<'a>(node: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, velocity], g, [rate, momentum]) = update.parts();
    let velocity = velocity * momentum + g;
    let step = match node.attr_or("use_nesterov", false)? {
        true => g * rate + velocity * momentum * rate,
        false => velocity * rate,
    };
    Ok(vec![x - step, velocity])
}

fn keras_momentum<'a>(node: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, velocity], g, [rate, momentum]) = update.parts();
    let pushed = |velocity: Expr<'a>| velocity * momentum - g * rate;
    let velocity = pushed(velocity);
    let step = if node.attr_or("use_nesterov", false)? { pushed(velocity) } else { velocity };
    Ok(vec![x + step, velocity])
}

/// With a fourth variable it is AMSGrad, which divides by the highest second moment so far.
fn adam<'a>(node: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, m, v], g, [beta1_power, beta2_power, rate, beta1, beta2, epsilon]) = update.parts();
    let rate = rate * (1.0 - beta2_power).sqrt() / (1.0 - beta1_power);
    let (m, v) = (averaged(m, g, beta1), averaged(v, g.square(), beta2));
    let peak = update.state.get(3).map(|peak| peak.max(v));
    let direction =
        if node.attr_or("use_nesterov", false)? { g * (1.0 - beta1) + beta1 * m } else { m };
    let x = x - direction * rate / (peak.unwrap_or(v).sqrt() + epsilon);
    Ok([x, m, v].into_iter().chain(peak).collect())
}

fn adamax<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, m, v], g, [beta1_power, rate, beta1, beta2, epsilon]) = update.parts();
    let (m, v) = (averaged(m, g, beta1), (beta2 * v).max(g.abs()));
    Ok(vec![x - rate / (1.0 - beta1_power) * (m / (v + epsilon)), m, v])
}

fn rms_prop<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, squares, velocity], g, [rate, rho, momentum, epsilon]) = update.parts();
    let squares = averaged(squares, g.square(), rho);
    let velocity = velocity * momentum + g * rate / (squares + epsilon).sqrt();
    Ok(vec![x - velocity, squares, velocity])
}

fn centered_rms_prop<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    let ([x, mean, squares, velocity], g, [rate, rho, momentum, epsilon]) = update.parts();
    let (mean, squares) = (averaged(mean, g, rho), averaged(squares, g.square(), rho));
    let velocity = velocity * momentum + g * rate / (squares - mean.square() + epsilon).sqrt();
    Ok(vec![x - velocity, mean, squares, velocity])
}

/// `scale` gets the rule's base, and the decayed agreement of the gradient with its average.
fn signed<'a>(update: &Update<'a>, scale: fn(Expr<'a>, Expr<'a>) -> Expr<'a>) -> State<'a> {
    let ([x, m], g, [rate, base, sign_decay, beta]) = update.parts();
    let m = m * beta + g * (1.0 - beta);
    Ok(vec![x - rate * scale(base, sign_decay * (g.sign() * m.sign())) * g, m])
}

fn add_sign<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    signed(update, |alpha, agreement| alpha + agreement)
}

fn power_sign<'a>(_: &Node, update: &Update<'a>) -> State<'a> {
    signed(update, |log_base, agreement| (log_base * agreement).exp())
}
