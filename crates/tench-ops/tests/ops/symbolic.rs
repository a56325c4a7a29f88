//! What must stay symbolic, so that one program serves many calls.

use tench_ir::{Builder, Dim, Expr, Op, evaluate};
use tench_tensor::{Code, DType, Tensor};

use crate::case::tensor;
use crate::lower::lower;

fn one<'b>(head: &str, inputs: &[Expr<'b>]) -> Expr<'b> {
    lower(inputs[0].builder(), head, inputs).unwrap()[0]
}

fn literal<'b>(b: &'b Builder, text: &str) -> Expr<'b> {
    b.constant(tensor(text))
}

#[test]
fn shape_arithmetic_folds() {
    let b = Builder::new();
    let x = b.input(&Tensor::zeros(DType::F32, &[1, 7, 6]).unwrap(), |axis| axis < 2);
    let (rows, length) = (x.dim(0), x.dim(1));
    let int = |value| b.scalar(DType::I32, value);
    let shape = one("Shape", &[x]);
    let bounds = [1, 2, 1].map(|bound| int(bound).expand(0));
    let second = one("StridedSlice shrink_axis_mask=1", &[&[shape], &bounds[..]].concat());
    let leading = one("GatherV2", &[shape, one("Range", &[int(0), int(2), int(1)]), int(0)]);
    let parts = [
        one("FloorDiv", &[second, int(2)]),
        one("FloorMod", &[second, int(4)]),
        one("Maximum", &[second, int(3)]),
        one("Prod", &[leading, int(0)]),
    ];
    let joined = one("ConcatV2", &[one("Pack", &parts), leading, int(0)]);
    let wanted = [length.floor_div(2), length.floor_mod(4), length.max(3), &rows * &length];
    assert_eq!(joined.as_dims().unwrap(), [&wanted[..], &[rows, length]].concat());
    let program = b.finish(&[]).unwrap();
    assert_eq!(program.symbols.guards.len(), 1, "only the product, which could wrap, is guarded");
}

/// Traced on one row, each op serves every batch size and length.
#[test]
fn batch_and_length_stay_symbolic() {
    let ops: &[(&str, &[&str])] = &[
        ("Softmax", &[]),
        ("BiasAdd", &["float32[2] 1 2"]),
        ("Mul", &["float32[1,1,2] 1 2"]),
        ("Mean keep_dims=true", &["int32[1] 2"]),
        ("ArgMax", &["int32[] -1"]),
        ("Cumsum exclusive=true reverse=true", &["int32[] 2"]),
        ("Reshape", &["int32[2] -1 2"]),
        ("Transpose", &["int32[4] 2 0 1 3"]),
        ("Tile", &["int32[4] 2 1 3 1"]),
        ("Pad", &["int32[4,2] 0 0 0 0 1 2 0 0"]),
        ("GatherV2", &["int32[2] 1 0", "int32[] 3"]),
        (
            "StridedSlice ellipsis_mask=1 end_mask=4",
            &["int32[3] 0 -2 1", "int32[3] 0 9 0", "int32[3] 1 1 1"],
        ),
        ("BatchMatMulV2", &["float32[2,1] 1 2"]),
        ("Einsum equation=\"bhtc,c->bt\"", &["float32[2] 1 2"]),
        ("Conv2D strides=[1,2,2,1] padding=\"SAME\"", &["float32[1,2,2,1] 1 2 3 4"]),
        ("AvgPool ksize=[1,1,3,1] strides=[1,1,2,1] padding=\"SAME\"", &[]),
        ("ResizeBilinear", &["int32[2] 2 2"]),
    ];
    let image = |rows, length| Tensor::zeros(DType::F32, &[rows, 1, length, 2]).unwrap();
    for (head, others) in ops {
        let b = Builder::new();
        let x = b.input(&image(1, 1), |axis| axis % 2 == 0);
        let inputs =
            Vec::from_iter([x].into_iter().chain(others.iter().map(|text| literal(&b, text))));
        let result = one(head, &inputs).value();
        let program = b.finish(&[result]).unwrap();
        for (rows, length) in [(1, 2), (2, 1), (5, 40)] {
            let guards = &program.symbols.guards;
            assert!(program.bind(&[image(rows, length)]).is_some(), "{head} guards {guards:?}");
        }
    }
}

#[test]
fn a_run_time_index_stays_in_the_program() {
    let b = Builder::new();
    let x = literal(&b, "float32[2,3] 1 2 3 4 5 6");
    let index = b.weight(&Tensor::scalar(0));
    let pair = |second| one("Pack", &[index.like(0), second]);
    let span = [pair(index), pair(index + 1), literal(&b, "int32[2] 1 1")];
    let masks = "begin_mask=1 end_mask=1 shrink_axis_mask=2";
    let column = one(&format!("StridedSlice {masks}"), &[&[x], &span[..]].concat());
    let updated =
        one(&format!("TensorStridedSliceUpdate {masks}"), &[&[x], &span[..], &[-column]].concat());
    let window = one("Slice", &[x, pair(index.abs()), b.dims(DType::I32, &[-1, 2].map(Dim::from))]);
    let results = [column, updated, window].map(Expr::value);
    let program = b.finish(&results).unwrap();
    assert!(program.nodes.iter().any(|node| matches!(node.op, Op::DynamicSlice { .. })));

    let run = |index: i32| evaluate(&program, &[], &[Tensor::scalar(index)]);
    let wanted = ["float32[2] 3 6", "float32[2,3] 1 2 -3 4 5 -6", "float32[2,2] 2 3 5 6"];
    assert_eq!(run(-1).unwrap(), wanted.map(tensor));
    for outside in [2, 3, -4] {
        assert_eq!(run(outside).unwrap_err().code(), Code::InvalidArgument);
    }
}

#[test]
fn a_float_range_keeps_its_length_symbolic() {
    let b = Builder::new();
    let row = |length| Tensor::zeros(DType::F32, &[length]).unwrap();
    let x = b.input(&row(2), |_| true);
    let length = one("Cast DstT=float32", &[one("Size", &[x])]);
    let range = one("Range", &[x.like(0), length, x.like(2)]).value();
    let program = b.finish(&[range]).unwrap();
    assert_eq!(evaluate(&program, &[row(5)], &[]).unwrap(), [tensor("float32[3] 0 2 4")]);
}
