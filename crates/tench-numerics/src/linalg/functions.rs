//! Functions of a square matrix. Where one is not defined, its elements are NaN.

use tench_tensor::Complex64;

use super::eigen::Schur;
use super::elimination::substitute;
use super::matrix::{Matrix, Scalar, add_multiple};

/// Below this norm, the series here reach double precision within `TERMS` terms.
const SMALL: f64 = 0.25;
const TERMS: u32 = 13;

/// Each root halves the logarithm, which is below 2^10 on the diagonal of any matrix of doubles.
const MAX_ROOTS: i32 = 100;

type Triangle = Matrix<Complex64>;

fn through_schur<T: Scalar>(a: &Matrix<T>, f: fn(Triangle) -> Option<Triangle>) -> Matrix<T> {
    let is_in_domain = |schur: &Schur| {
        T::DTYPE.is_complex() || !schur.t.diagonal().any(|z| z.im == 0.0 && z.re < 0.0)
    };
    let image = |Schur { q, t }| Some(q.times(&f(t)?).times(&q.adjoint()).map(T::from_complex));
    let undefined = || a.map(|_| T::from_complex(Complex64::new(f64::NAN, f64::NAN)));
    Schur::new(a).ok().filter(is_in_domain).and_then(image).unwrap_or_else(undefined)
}

/// The principal square root.
pub(super) fn square_root<T: Scalar>(a: &Matrix<T>) -> Matrix<T> {
    through_schur(a, |t| Some(triangular_root(t)))
}

fn triangular_root(mut t: Triangle) -> Triangle {
    for j in 0..t.rows {
        // Adding zero turns -0 into +0, which picks the upper side of the branch cut.
        t[(j, j)] = (t[(j, j)] + Complex64::ZERO).sqrt();
        for i in (0..j).rev() {
            let known: Complex64 = (i + 1..j).map(|k| t[(i, k)] * t[(k, j)]).sum();
            t[(i, j)] = (t[(i, j)] - known).over(t[(i, i)] + t[(j, j)]);
        }
    }
    t
}

/// The principal logarithm: roots bring the matrix near I, where `log T = 2 atanh((T-I) / (T+I))`.
pub(super) fn logarithm<T: Scalar>(a: &Matrix<T>) -> Matrix<T> {
    through_schur(a, |mut t| {
        let (eigenvalues, mut roots) = (Vec::from_iter(t.diagonal()), 0);
        while t.clone().plus_identity(-1.0).norm() > SMALL {
            (t, roots) = (triangular_root(t), roots + 1);
            if roots == MAX_ROOTS || !t.is_finite() {
                return None;
            }
        }
        let sum = t.clone().plus_identity(1.0);
        let mut power = substitute(t.plus_identity(-1.0), false, usize::MAX, &|i, j| sum[(i, j)]);
        let (square, mut log) = (power.times(&power), power.scaled(0.0));
        for k in 0..TERMS {
            let weight = 2f64.powi(roots + 1) / f64::from(2 * k + 1);
            add_multiple(&mut log.values, weight.into(), &power.values);
            power = power.times(&square);
        }
        for (i, z) in eigenvalues.iter().enumerate() {
            log[(i, i)] = (z + Complex64::ZERO).ln();
        }
        Some(log)
    })
}

/// Taylor's series of a fraction of the matrix, squared back.
pub(super) fn exponential<T: Scalar>(a: &Matrix<T>) -> Matrix<T> {
    let halvings = (a.norm() / SMALL).log2().ceil().clamp(0.0, 1000.0) as i32;
    let small = a.scaled(0.5f64.powi(halvings));
    let step = |sum: Matrix<T>, k| small.times(&sum).scaled(1.0 / f64::from(k)).plus_identity(1.0);
    let root = (1..=TERMS).rev().fold(Matrix::identity(a.rows, a.rows), step);
    (0..halvings).fold(root, |power, _| power.times(&power))
}
