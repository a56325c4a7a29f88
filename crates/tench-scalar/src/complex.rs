//! Complex functions whose textbook forms overflow, cancel, or lose the side of a branch cut.
//!
//! The inverse functions follow Kahan, so the sign of a zero picks the side as it does in C.

use tench_tensor::Complex64 as C;

fn times_i(z: C) -> C {
    C::new(-z.im, z.re)
}

fn over_i(z: C) -> C {
    C::new(z.im, -z.re)
}

fn one_minus(z: C) -> C {
    C::new(1.0 - z.re, -z.im)
}

/// Smith's method: it never squares the divisor.
pub(crate) fn div(x: C, y: C) -> C {
    if y.im == 0.0 {
        x / y.re
    } else if y.re.abs() >= y.im.abs() {
        let ratio = y.im / y.re;
        C::new(x.re + x.im * ratio, x.im - x.re * ratio) / (y.re + y.im * ratio)
    } else {
        let ratio = y.re / y.im;
        C::new(x.re * ratio + x.im, x.im * ratio - x.re) / (y.re * ratio + y.im)
    }
}

pub(crate) fn pow(base: C, exponent: C) -> C {
    if exponent == C::ZERO {
        C::ONE
    } else if base == C::ZERO && exponent.re > 0.0 {
        C::ZERO
    } else {
        (exponent * base.ln()).exp()
    }
}

pub(crate) fn sign(z: C) -> C {
    if z == C::ZERO { z } else { z / z.norm() }
}

pub(crate) fn sqrt(z: C) -> C {
    if z == C::ZERO || z.im.is_infinite() {
        return C::new(z.im.abs(), z.im);
    }
    let larger = (0.5 * z.re.abs() + 0.5 * z.norm()).sqrt();
    let smaller = z.im.abs() / (2.0 * larger);
    let (re, im) = if z.re >= 0.0 { (larger, smaller) } else { (smaller, larger) };
    C::new(re, im.copysign(z.im))
}

pub(crate) fn expm1(z: C) -> C {
    let half_sine = (0.5 * z.im).sin();
    let im = if z.im == 0.0 { z.im } else { z.re.exp() * z.im.sin() };
    C::new(z.re.exp_m1() * z.im.cos() - 2.0 * half_sine * half_sine, im)
}

pub(crate) fn log1p(z: C) -> C {
    if z.norm() > 0.5 {
        return (z + 1.0).ln();
    }
    C::new(0.5 * (z.re * (2.0 + z.re) + z.im * z.im).ln_1p(), z.im.atan2(1.0 + z.re))
}

pub(crate) fn logistic(z: C) -> C {
    if z.re < 0.0 { div(z.exp(), z.exp() + 1.0) } else { div(C::ONE, (-z).exp() + 1.0) }
}

pub(crate) fn tanh(z: C) -> C {
    let (sin, cos) = z.im.sin_cos();
    if z.re.abs() > 20.0 {
        return C::new(z.re.signum(), 4.0 * sin * cos * (-2.0 * z.re.abs()).exp());
    }
    let sinh = z.re.sinh();
    C::new(sinh * z.re.cosh(), sin * cos) / (sinh * sinh + cos * cos)
}

pub(crate) fn tan(z: C) -> C {
    over_i(tanh(times_i(z)))
}

pub(crate) fn asin(z: C) -> C {
    let (a, b) = (sqrt(one_minus(z)), sqrt(z + 1.0));
    C::new(z.re.atan2((a * b).re), libm::asinh((a.conj() * b).im))
}

pub(crate) fn acos(z: C) -> C {
    let (a, b) = (sqrt(one_minus(z)), sqrt(z + 1.0));
    C::new(2.0 * a.re.atan2(b.re), libm::asinh((b.conj() * a).im))
}

pub(crate) fn atan(z: C) -> C {
    over_i(atanh(times_i(z)))
}

pub(crate) fn asinh(z: C) -> C {
    over_i(asin(times_i(z)))
}

pub(crate) fn acosh(z: C) -> C {
    let (a, b) = (sqrt(z - 1.0), sqrt(z + 1.0));
    C::new(libm::asinh((a.conj() * b).re), 2.0 * a.im.atan2(b.re))
}

pub(crate) fn atanh(z: C) -> C {
    (log1p(z) - log1p(-z)) * 0.5
}
