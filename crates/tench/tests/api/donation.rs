//! Variables and dead values that are updated in their own memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tench::{Code, Interrupt, Model, Result, Tensor};

use crate::support::{
    assert_fails, call, fetch, floats, function, graphs_with, int, models, vector,
};

const TRAINING: &str = "
    rows = f32[3,2] 1 2 3 4 5 6
    nines = f32[3,2] 9 9 9 9 9 9
    ones = f32[2,2] 1 1 1 1
    rate = f32[] 3
    one = i32[] 1
    zero = i32[] 0
    at = feed i32
    other = feed i32
    x = feed f32
    v = VarHandleOp dtype=DT_FLOAT shared_name='v' shape=[3,2]
    w = VarHandleOp dtype=DT_FLOAT shared_name='w' shape=[3,2]
    set_v = AssignVariableOp v rows
    set_w = AssignVariableOp w nines
    start = Identity at ^set_v ^set_w
    read_v = ReadVariableOp v dtype=DT_FLOAT
    read_w = ReadVariableOp w dtype=DT_FLOAT
    lookup = ResourceGather v at dtype=DT_FLOAT
    scatter_v = ResourceScatterAdd v at ones
    scatter = Identity at ^scatter_v
    scatter_w = ResourceScatterAdd w other ones ^scatter_v
    scatter_both = Identity at ^scatter_w
    apply_rows = ResourceSparseApplyKerasMomentum v w rate ones at rate
    sparse = Identity at ^apply_rows
    apply_all = ResourceApplyKerasMomentum v w rate x rate
    dense = Identity at ^apply_all
    repeat = While zero at v cond=@is_short body=@scatter_next
    repeated = Identity repeat";

fn trained() -> impl Iterator<Item = Model> {
    let is_short = function("is_short", "i at v", "n = i32[] 9\ny = Less i n:output:0", "y:z:0");
    let body = "
        one = i32[] 1
        row = f32[2] 1 1
        add = ResourceScatterAdd v i row:output:0
        next = AddV2 i one:output:0 ^add";
    let scatter_next = function("scatter_next", "i at v", body, "next:z:0 at v");
    graphs_with(TRAINING, &[is_short, scatter_next]).inspect(|model| {
        // A constant keeps its memory, so the first update of each variable has to copy it.
        run(model, "start", [0, 0], [0, 0]).unwrap();
        run(model, "scatter_both", [0, 0], [0, 0]).unwrap();
        assert_eq!(values(model), [[3., 4., 3., 4., 5., 6.], [11., 11., 9., 9., 9., 9.]]);
    })
}

fn run(model: &Model, name: &str, at: [i32; 2], other: [i32; 2]) -> Result<Tensor> {
    let [at, other] = [at, other].map(|rows| Tensor::new(&[2], &rows).unwrap());
    let x = Tensor::new(&[3, 2], &[1f32; 6]).unwrap();
    fetch(model, name, &[("at", at), ("other", other), ("x", x)])
}

fn values(model: &Model) -> [Vec<f32>; 2] {
    ["read_v", "read_w"].map(|name| floats(fetch(model, name, &[])))
}

fn address(tensor: Result<Tensor>) -> usize {
    tensor.unwrap().as_bytes().as_ptr().addr()
}

fn addresses(model: &Model) -> [usize; 2] {
    ["read_v", "read_w"].map(|name| address(fetch(model, name, &[])))
}

#[test]
fn a_variable_keeps_its_address_unless_a_reader_is_alive() {
    for model in models("stateful") {
        let (read, ones) = (|| call(&model, "read", &[]), [("x", vector(&[1.0, 1.0]))]);
        let old = read();
        call(&model, "add", &ones).unwrap();
        assert_eq!([floats(old), floats(read())], [[1.0, 2.0], [2.0, 3.0]]);
        let first = address(read());
        for step in 3..6 {
            call(&model, "scale", &ones).unwrap();
            call(&model, "add", &ones).unwrap();
            assert_eq!((address(read()), floats(read())[0]), (first, step as f32));
        }
    }
}

#[test]
fn every_kind_of_update_is_in_place_between_lookups() {
    let cases = [
        ("scatter", [[3., 4., 3., 4., 7., 8.], [11., 11., 9., 9., 9., 9.]]),
        ("sparse", [[3., 4., 3., 4., 98., 99.], [11., 11., 9., 9., 69., 69.]]),
        ("dense", [[33., 34., 27., 28., 29., 30.], [30., 30., 24., 24., 24., 24.]]),
    ];
    for (name, expected) in cases {
        for model in trained() {
            let before = addresses(&model);
            assert_eq!(floats(run(&model, "lookup", [2, 0], [0, 0])), [5., 6., 3., 4.]);
            run(&model, name, [2, 2], [0, 0]).unwrap();
            assert_eq!(values(&model), expected, "{name}");
            assert_eq!(addresses(&model), before, "{name}");
            let last = floats(run(&model, "lookup", [2, 2], [0, 0]));
            assert_eq!(last[..2], expected[0][4..], "{name}");
        }
    }
}

#[test]
fn a_bad_index_changes_no_row_and_keeps_earlier_updates() {
    for model in trained() {
        let [v, w] = values(&model);
        for name in ["scatter", "sparse"] {
            assert_fails(run(&model, name, [0, 3], [0, 0]), Code::InvalidArgument, &["[0, 3)"]);
            assert_eq!(values(&model), [&v[..], &w]);
        }
        let second_fails = run(&model, "scatter_both", [1, 2], [0, 3]);
        assert_fails(second_fails, Code::InvalidArgument, &["scatter_w"]);
        assert_eq!(values(&model), [&[3., 4., 4., 5., 6., 7.][..], &w]);
        assert_fails(run(&model, "repeated", [0, 0], [0, 0]), Code::InvalidArgument, &["= 3"]);
        assert_eq!(values(&model), [&[4., 5., 5., 6., 7., 8.][..], &w]);
    }
}

#[test]
fn a_cancelled_update_is_whole_or_has_not_begun() {
    for model in trained() {
        for allowed in 0.. {
            let (before, polls) = (values(&model), AtomicUsize::new(0));
            let interrupt = Interrupt::when(move || match polls.fetch_add(1, Relaxed) < allowed {
                true => Ok(()),
                false => Err(tench::Error::new(Code::Cancelled, "enough")),
            });
            if interrupt.watch(|| run(&model, "sparse", [2, 2], [0, 0])).is_ok() {
                assert!(allowed > 0);
                break;
            }
            assert_eq!(values(&model), before);
        }
        assert_eq!(values(&model)[0], [3., 4., 3., 4., 98., 99.]);
    }
}

#[test]
fn a_host_loop_updates_a_tensor_that_the_caller_gave_up() {
    let is_short = function("is_short", "i x", "n = i32[] 3\ny = Less i n:output:0", "y:z:0");
    let body = "
        one = i32[] 1
        shape = i32[2] 1 1
        seven = f32[1] 7
        text = AsString i
        number = StringToNumber text:output:0 out_type=DT_INT32
        at = Reshape number:output:0 shape:output:0
        y = TensorScatterUpdate x at:output:0 seven:output:0
        next = AddV2 i one:output:0";
    let functions = [is_short, function("step", "i x", body, "next:z:0 y:output:0")];
    let graph = "i = feed i32\nx = feed f32\nloop = While i x cond=@is_short body=@step";
    for model in graphs_with(graph, &functions) {
        let run = |x: Tensor| Ok(model.run(&["loop:1"], [("i", int(1)), ("x", x)])?[0].clone());
        let x = vector(&[1., 2., 3., 4.]);
        assert_eq!(floats(run(x.clone())), [1., 7., 7., 4.]);
        assert_eq!(x, vector(&[1., 2., 3., 4.]), "a tensor that is still held is never written");
        let given = x.as_bytes().as_ptr().addr();
        assert_eq!(address(run(x)), given);
    }
}
