use fastrand::Rng;
use tench_ir::{Builder, Dim};

use crate::{ints, symbolic};

/// Two sizes, and an integer of either sign.
fn symbols() -> [Dim; 3] {
    let b = Builder::new();
    let x = symbolic(&b, &[2, 3]);
    [x.dim(0), x.dim(1), b.input(&ints(&[1]), |_| false).as_dims().unwrap().remove(0)]
}

#[test]
fn equal_sizes_meet() {
    let [b, s, e] = &symbols();
    let cases = [
        ((b + s) * (b - s), b * b - s * s),
        ((b * s * 384).floor_div(b * s), 384.into()),
        ((b * s * 384).floor_div(b * 64), s * 6),
        ((b * s + b * 2).floor_div(s + 2), b.clone()),
        ((s * 4 + 3).floor_div(4), s.clone()),
        (s.ceil_div(2).ceil_div(2), s.ceil_div(4)),
        ((s - 3).floor_div(2) + 1, (s - 1).floor_div(2)),
        ((s * 2).floor_div(4), s.floor_div(2)),
        (s.max(0), s.clone()),
        (s.min(i32::MAX), s.clone()),
        (s.min(i64::MAX), s.clone()),
        ((e + 1).min(e - 1), e - 1),
        (b.min(s), s.min(b)),
        (s.min(5).min(3), s.min(3)),
        (((s - 1).max(0) - 2).max(0), (s - 3).max(0)),
        ((s - s.min(1)).max(0), s - s.min(1)),
        (s.ceil_div(2).min(s), s.ceil_div(2)),
    ];
    for (actual, expected) in cases {
        assert_eq!(actual, expected);
    }
    assert_ne!(e.max(0), *e);
    assert_eq!((b * 10).exact_div(&4.into()), None);
}

#[test]
fn overflow_gives_an_impossible_size() {
    let [b, ..] = &symbols();
    let (cube, large) = (b * b * b, [1 << 30, 0, 0]);
    assert_eq!((cube.checked_eval(&large), cube.eval(&large)), (None, i64::MAX));
    assert_eq!(Dim::from(i64::MAX) + 1, Dim::from(i64::MAX));
    assert_eq!(Dim::from(i64::MIN).floor_div(-1), Dim::from(i64::MAX));
}

/// A random formula, and its value at each of `points` by plain arithmetic.
fn formula(rng: &mut Rng, symbols: &[Dim], points: &[[i64; 3]], depth: u32) -> (Dim, Vec<i64>) {
    if depth == 0 {
        let (index, constant) = (rng.usize(..5), rng.i64(-6..7));
        let dim = symbols.get(index).cloned().unwrap_or(constant.into());
        return (dim, points.iter().map(|point| *point.get(index).unwrap_or(&constant)).collect());
    }
    let other_depth = rng.u32(..depth);
    let (a, left) = formula(rng, symbols, points, depth - 1);
    let (b, right) = formula(rng, symbols, points, other_depth);
    let floor = |a: i64, b: i64| (a as f64 / b as f64).floor() as i64;
    let (dim, function): (Dim, &dyn Fn(i64, i64) -> i64) = match rng.u8(..7) {
        0 => (a + b, &|a, b| a + b),
        1 => (a - b, &|a, b| a - b),
        2 => (a * b, &|a, b| a * b),
        3 => (a.min(b), &i64::min),
        4 => (a.max(b), &i64::max),
        _ if right.contains(&0) => (a.ceil_div(3), &|a, _| -floor(-a, 3)),
        _ => (a.floor_div(b), &floor),
    };
    (dim, left.into_iter().zip(right).map(|(a, b)| function(a, b)).collect())
}

#[test]
fn simplifications_and_proofs_are_sound() {
    let (mut rng, symbols, mut proofs) = (Rng::with_seed(1), symbols(), 0);
    for _ in 0..3000 {
        let points: Vec<_> =
            (0..8).map(|_| [rng.i64(0..9), rng.i64(0..9), rng.i64(-9..9)]).collect();
        let (a, values) = formula(&mut rng, &symbols, &points, 4);
        assert_eq!(points.iter().map(|point| a.eval(point)).collect::<Vec<_>>(), values, "{a}");
        let (b, others) = formula(&mut rng, &symbols, &points, 2);
        if a.is_surely_at_most(&b) {
            proofs += 1;
            assert!(values.iter().zip(&others).all(|(a, b)| a <= b), "{a} <= {b}");
        }
    }
    assert!(proofs > 100);
}
