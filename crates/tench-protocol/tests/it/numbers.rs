//! Floats are checked against the standard library's exact parser.

use tench::DType;
use tench_protocol::Verb;

use crate::{echo, post};

fn assert_rounds(texts: &[String]) {
    let body = format!(r#"{{"inputs": [{}]}}"#, texts.join(","));
    let (call, _) = echo(DType::F32).decode_json(Verb::Predict, body.as_bytes()).unwrap();
    let values: &[f32] = call.inputs[0].as_ref().unwrap().as_slice().unwrap();
    assert_eq!(values.len(), texts.len());
    for (text, value) in texts.iter().zip(values) {
        assert_eq!(value.to_bits(), text.parse::<f32>().unwrap().to_bits(), "{text}");
    }
}

fn any_finite(random: &mut fastrand::Rng) -> f32 {
    f32::from_bits(random.u32(..f32::MAX.to_bits()) | u32::from(random.bool()) << 31)
}

#[test]
fn any_digits_round_to_the_nearest_float() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = || {
        let mut digits =
            |most| String::from_iter((0..random.usize(1..most)).map(|_| random.digit(10)));
        let (whole, fraction) = (digits(12).parse::<u64>().unwrap(), digits(26));
        match random.u8(..4) {
            0 => format!("{whole}"),
            1 => format!("-{whole}.{fraction}"),
            2 => format!("0.{}{fraction}", "0".repeat(random.usize(..30))),
            _ => format!("{whole}.{fraction}E{:+}", random.i32(-70..45)),
        }
    };
    assert_rounds(&Vec::from_iter((0..50_000).map(|_| text())));
}

#[test]
fn numbers_beside_a_tie_round_once() {
    let mut random = fastrand::Rng::with_seed(2);
    let edges = [
        "7.038531e-26",
        "3.4028235677973366e38",
        "3.4028235677973367e38",
        "7.0064923216240854e-46",
        "1.1754943e-38",
        "16777217",
        "-0",
        "0e99999999999999999999",
        "1e-99999999999999999999",
        "18446744073709551616",
    ];
    let mut texts = Vec::from(edges.map(String::from));
    for _ in 0..10_000 {
        let low = any_finite(&mut random);
        let tie = (f64::from(low) + f64::from(low.next_up())) / 2.0;
        texts.extend([8, 15, 16, 18, 30].map(|places| format!("{tie:.places$e}")));
    }
    assert_rounds(&texts);
}

#[test]
fn printed_floats_read_back_and_look_like_floats() {
    let mut random = fastrand::Rng::with_seed(3);
    let values =
        Vec::from_iter((0..20_000).map(|_| any_finite(&mut random)).chain([1.0, 1e7, 1e20]));
    let answer =
        post(&echo(DType::F32), Verb::Predict, format!(r#"{{"inputs": {values:?}}}"#)).unwrap();
    let texts = Vec::from_iter(answer[r#"{"outputs": ["#.len()..answer.len() - 2].split(", "));
    assert_eq!(Vec::from_iter(texts.iter().map(|text| text.parse::<f32>().unwrap())), values);
    assert!(texts.iter().all(|text| text.contains(['.', 'e'])));
}

#[test]
fn small_decimals_round_to_the_nearest_float_at_any_length() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut texts = Vec::from(["0.0", "-0.0", "9.99999999999999999999", "0.5e1"].map(String::from));
    for _ in 0..20_000 {
        let low = f32::from_bits(random.u32(1e-8f32.to_bits()..12f32.to_bits()));
        let tie = (f64::from(low) + f64::from(low.next_up())) / 2.0;
        let places = random.usize(1..28);
        texts.extend([format!("{:.places$}", f64::from(low)), format!("{:.places$}", -tie)]);
    }
    assert_rounds(&texts);
}
