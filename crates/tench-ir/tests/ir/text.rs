use tench_codec::Stored;
use tench_ir::Program;
use tench_tensor::Tensor;

use crate::{ints, zeros};

const GUARDED: &str = r#"symbol s0 = size(%in0, 0) example 4
symbol e1 = element(%in1, 1) example -2
input %in0: f32[s0]
input %in1: i32[2]
input %in2: f32[]
guard s0-2*div(s0, 2) == 0
guard e1 != -3
guard -e1+min(s0, 5) >= 1
pinned %in2 values=[1e-7] : f32[]
%0 = const values=[1.0, -inf, NaN, -0.0] : c64[2] @"a \u{22}name\u{22}\u{a}// and more"
%1 = const values=[18446744073709551615] : u64[]
%2 = dims values=[-9223372036854775808, s0*e1] : i64[2]
return %0, %1, %2
"#;

#[test]
fn symbols_guards_and_odd_values_parse_back() {
    let program: Program = GUARDED.parse().unwrap();
    assert_eq!(program.to_string(), GUARDED);
    let binds = |size, element, pinned: f32| {
        program.bind(&[zeros(&[size]), ints(&[0, element]), Tensor::scalar(pinned)])
    };
    assert_eq!(binds(6, 4, 1e-7).unwrap()[..], [6, 4]);
    let refused = [binds(5, 0, 1e-7), binds(6, -3, 1e-7), binds(6, 5, 1e-7), binds(6, 4, 0.0)];
    assert_eq!(refused, [None, None, None, None]);
}

#[test]
fn faults_are_named() {
    let cases = [
        ("%y = frobnicate %x", "line 3: expected an op"),
        ("%y = neg %z", "expected a defined value"),
        ("%y = reshape %x : f32[m]", "expected a size"),
        ("%y = const values=[1, 2] : f32[3]", "needs 12 bytes"),
        ("%y = add %x, %i", "(add): it cannot give f32[s0, 3] from (f32[s0, 3], i32[])"),
        ("%y = reshape %x : f32[n]", "(reshape)"),
        ("%y = slice %x starts=[0, 1] steps=[1, 1]", "(slice)"),
        ("%y = transpose %x order=[1, 0]", "(transpose)"),
        ("%y = broadcast %x axes=[0, 1] : f32[n, 6]", "(broadcast)"),
        ("%y = dot %x, %x", "(dot)"),
        ("%y = reduce %x op=sub axes=[0] : f32[3]", "(reduce)"),
        ("%y = case %i { yield %x } { yield %i }", "the branches differ"),
        ("%y = case %i { %z = neg %x\n yield } \n %w = neg %z", "out of scope"),
        ("%y = while %x state %s { yield %i } { yield %s }", "the condition is not one bool"),
        ("%y = case %i { yield %x }\n %z = result %y index=1 : f32[n, 3]", "no such result"),
        ("guard n >= 100", "the examples fail the guard"),
    ];
    for (line, message) in cases {
        let text = format!("input %x: f32[n, 3]\ninput %i: i32[]\n{line}\nreturn");
        let error = text.parse::<Program>().unwrap_err();
        assert!(error.message().contains(message), "{line}: {error}");
    }
}

#[test]
fn cut_text_is_an_error() {
    let end = GUARDED.find("return").unwrap();
    assert!((0..end).all(|length| GUARDED[..length].parse::<Program>().is_err()));
}

#[test]
fn the_binary_form_reads_back_whole_or_not_at_all() {
    let bytes = GUARDED.parse::<Program>().unwrap().to_bytes();
    assert_eq!(Program::from_stored(&bytes).unwrap().to_string(), GUARDED);
    assert!((0..bytes.len()).all(|length| Program::from_stored(&bytes[..length]).is_none()));
}
