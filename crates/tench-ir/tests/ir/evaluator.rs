//! Each op's meaning, on values worked out by hand.

use tench_ir::{Program, evaluate};

const OPERANDS: &str = "
    %m = const values=[1, 2, 3, 4, 5, 6] : i32[2, 3]
    %zero = const values=[0] : i32[]
    %nine = const values=[9] : i32[]
    %picks = const values=[2, -1, 7, 1] : i32[2, 2]
    %rows = const values=[1, 5, 1] : i64[3]
    %pairs = reshape %m : i32[3, 2]
    %line = reshape %m : i32[1, 6, 1]
    %image = reshape %m : i32[1, 3, 2]
    %taps = const values=[1, 10, 100, 1000] : i32[2, 1, 2]
    %mixer = reshape %taps : i32[2, 2, 1]
    %floats = const values=[0.0, NaN, -1.0, -0.0, inf] : f32[5]
    %halves = const values=[2048, 1, 1] : f16[3]
    %none = const values=[] : i32[0, 2]
";

const CASES: &[(&str, &str)] = &[
    ("iota axis=0 : i64[2, 2]", "0, 0, 1, 1"),
    ("broadcast %rows axes=[0] : i64[3, 2]", "1, 1, 5, 5, 1, 1"),
    ("transpose %m order=[1, 0] : i32[3, 2]", "1, 4, 2, 5, 3, 6"),
    ("bitcast %nine : u8[4]", "9, 0, 0, 0"),
    ("slice %m starts=[1, 2] steps=[1, -2] : i32[1, 2]", "6, 4"),
    ("dynamic_slice %m, %nine axes=[1] : i32[2, 2]", "2, 3, 5, 6"),
    ("dynamic_update %m, %picks, %nine axes=[1] : i32[2, 3]", "1, 2, -1, 4, 7, 1"),
    ("concat %m, %picks axis=1 : i32[2, 5]", "1, 2, 3, 2, -1, 4, 5, 6, 7, 1"),
    ("pad %picks, %nine before=[0, 1] steps=[1, 2] : i32[2, 4]", "9, 2, 9, -1, 9, 7, 9, 1"),
    ("gather %m, %picks axis=1 batch_axes=0 : i32[2, 2, 2]", "3, 1, 3, 2, 6, 4, 6, 5"),
    ("gather %m, %picks axis=1 batch_axes=1 : i32[2, 2]", "3, 1, 6, 5"),
    ("gather %none, %nine axis=0 batch_axes=0 : i32[2]", "0, 0"),
    ("scatter %picks, %rows, %pairs : i32[2, 2]", "2, -1, 5, 6"),
    ("scatter %picks, %rows, %pairs op=add : i32[2, 2]", "2, -1, 13, 9"),
    ("reduce %m op=mul axes=[0] : i32[3]", "4, 10, 18"),
    ("reduce %none op=max axes=[0] : i32[2]", "-2147483648, -2147483648"),
    ("reduce %halves op=add axes=[0] : f16[]", "2050"),
    ("scan %m op=add axis=1 : i32[2, 3]", "1, 3, 6, 4, 9, 15"),
    ("top_k %floats largest=true : i32[4]", "1, 4, 0, 3"),
    ("top_k %floats largest=false : i32[3]", "2, 0, 3"),
    ("dot %m, %pairs : i32[2, 2]", "22, 28, 49, 64"),
    ("pool %line op=min sizes=[2] strides=[2] dilations=[3] before=[1] : i32[1, 3, 1]", "3, 2, 4"),
    (
        "conv %image, %mixer sizes=[2] strides=[2] dilations=[1] before=[1] groups=1 : i32[1, 2, 1]",
        "2100, 6543",
    ),
    (
        "conv %image, %taps sizes=[2] strides=[1] dilations=[2] before=[0] groups=2 : i32[1, 2, 2]",
        "501, 6020, 3, 40",
    ),
];

#[test]
fn ops_mean_what_they_say() {
    for (node, values) in CASES {
        let ty = node.rsplit(':').next().unwrap();
        let text =
            format!("{OPERANDS} %a = {node}\n %b = const values=[{values}] : {ty}\n return %a, %b");
        let program: Program = text.parse().unwrap_or_else(|error| panic!("{node}: {error}"));
        let results = evaluate(&program, &[], &[]).unwrap();
        assert_eq!(results[0].bytes(), results[1].bytes(), "{node}");
    }
}
