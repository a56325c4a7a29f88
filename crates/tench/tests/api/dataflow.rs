//! TF1's conditionals and containers.

use tench::{Code, Tensor};

use crate::support::{assert_fails, fetch, floats, graphs, int, vector};

/// `y` is `x + 1`, or `x * x`, or if `p` is false, `x[9]`.
const NESTED: &str = "
    x = feed f32
    p = feed bool
    q = feed bool
    outer = Switch x p
    flag = Switch q p
    inner = Switch outer:1 flag:1
    taken = Identity inner:1
    one = f32[] 1
    held = Identity one ^taken
    more = AddV2 x held
    square = Mul inner inner
    either = Merge square more
    nine = i32[1] 9
    item = Gather outer nine
    y = Merge item either
    apart = Switch x q
    both = AddV2 outer:1 apart:1
    any = Merge both outer";

fn flags(p: bool, q: bool, x: &[f32]) -> [(&'static str, Tensor); 3] {
    [("p", Tensor::scalar(p)), ("q", Tensor::scalar(q)), ("x", vector(x))]
}

#[test]
fn only_the_taken_branch_runs() {
    for model in graphs(NESTED) {
        for _ in 0..2 {
            assert_eq!(floats(fetch(&model, "y", &flags(true, true, &[3.0]))), [4.0]);
            assert_eq!(floats(fetch(&model, "y", &flags(true, false, &[3.0]))), [9.0]);
            assert_eq!(floats(fetch(&model, "y", &flags(false, true, &[3.0; 10]))), [3.0]);
            let short = fetch(&model, "y", &flags(false, true, &[3.0]));
            assert_fails(short, Code::InvalidArgument, &["'item'"]);
        }
        assert_eq!(fetch(&model, "either:1", &flags(true, true, &[3.0])), Ok(int(1)));
    }
}

#[test]
fn a_dead_tensor_cannot_be_fetched() {
    for model in graphs(NESTED) {
        assert_eq!(floats(fetch(&model, "any", &flags(true, true, &[3.0]))), [6.0]);
        assert_eq!(floats(fetch(&model, "any", &flags(false, true, &[3.0]))), [3.0]);
        for name in ["any", "both", "held", "apart:1"] {
            let dead = fetch(&model, name, &flags(true, false, &[3.0]));
            assert_fails(dead, Code::InvalidArgument, &["not taken"]);
        }
    }
}

#[test]
fn a_constant_predicate_leaves_one_program() {
    let graph = "
        x = feed f32
        training = bool[] false
        before = Neg x
        s = Switch before training
        noisy = NoSuchOp s:1
        m = Merge noisy s
        y = Mul m m";
    for model in graphs(graph) {
        assert_eq!(floats(fetch(&model, "y", &[("x", vector(&[3.0]))])), [9.0]);
        assert_eq!(model.compilations(), 1);
    }
}

#[test]
fn an_array_is_written_once_and_its_gradient_adds_up() {
    let graph = "
        x = feed f32
        at = feed i32
        zero = i32[] 0
        two = i32[] 2
        order = i32[2] 1 0
        a = TensorArrayV3 two dtype=DT_FLOAT
        first = TensorArrayWriteV3 a zero x a:1
        second = TensorArrayWriteV3 a at x first
        g = TensorArrayGradV3 a second source='g'
        once = TensorArrayWriteV3 g zero x g:1
        twice = TensorArrayWriteV3 g zero x once
        y = TensorArrayGatherV3 g order twice dtype=DT_FLOAT
        read = TensorArrayReadV3 a zero second dtype=DT_FLOAT
        again = TensorArrayReadV3 a zero second ^read dtype=DT_FLOAT";
    for model in graphs(graph) {
        let run = |name, at| fetch(&model, name, &[("x", vector(&[1.0, 2.0])), ("at", int(at))]);
        assert_eq!(floats(run("y", 1)), [0.0, 0.0, 2.0, 4.0]);
        assert_fails(run("y", 0), Code::InvalidArgument, &["already been written"]);
        assert_fails(run("y", 2), Code::InvalidArgument, &["[0, 2)"]);
        assert_eq!(floats(run("read", 1)), [1.0, 2.0]);
        assert_fails(run("again", 1), Code::InvalidArgument, &["clear_after_read"]);
    }
}

#[test]
fn stacks_and_maps_give_back_what_they_were_given() {
    let graph = "
        x = feed f32
        n = feed i32
        minus = Neg x
        stack = StackV2 n elem_type=DT_FLOAT
        low = StackPushV2 stack minus
        high = StackPushV2 stack x ^low
        top = StackPopV2 stack ^high
        bottom = StackPopV2 stack ^top
        one = i32[] 1
        empty = EmptyTensorMap
        map = TensorMapInsert empty one x
        changed = TensorMapInsert map one minus
        old = TensorMapLookup map n ^changed value_dtype=DT_FLOAT";
    for model in graphs(graph) {
        let run = |name, n| fetch(&model, name, &[("x", vector(&[1.0])), ("n", int(n))]);
        assert_eq!(floats(run("bottom", -1)), [-1.0]);
        assert_fails(run("bottom", 1), Code::InvalidArgument, &["full"]);
        assert_eq!(floats(run("old", 1)), [1.0]);
        assert_fails(run("old", 2), Code::InvalidArgument, &["not in the map"]);
    }
}

#[test]
fn tensors_of_lists_are_joined_and_extended_pair_by_pair() {
    let graph = "
        x = feed f32
        any = i32[] -1
        list = TensorListFromTensor x any element_dtype=DT_FLOAT
        lists = Pack list list T=DT_VARIANT
        longer = TensorListPushBackBatch lists x element_dtype=DT_FLOAT
        joined = TensorListConcatLists longer lists element_dtype=DT_FLOAT
        each = Unpack joined num=2 T=DT_VARIANT
        twice = AddN each each:1 T=DT_VARIANT
        y = TensorListStack twice any element_dtype=DT_FLOAT";
    for model in graphs(graph) {
        let y = fetch(&model, "y", &[("x", vector(&[1.0, 2.0]))]);
        assert_eq!(floats(y), [2.0, 4.0, 3.0, 2.0, 4.0]);
    }
}

#[test]
fn xla_slices_clamp_their_starts() {
    let graph = "
        at = feed i32
        x = f32[2,3] 1 2 3 4 5 6
        sizes = i32[2] 2 2
        part = XlaDynamicSlice x at sizes
        zero = f32[1,1] 0
        whole = XlaDynamicUpdateSlice x zero at";
    for model in graphs(graph) {
        let run =
            |name, at: [i32; 2]| fetch(&model, name, &[("at", Tensor::new(&[2], &at).unwrap())]);
        assert_eq!(floats(run("part", [1, 7])), [2.0, 3.0, 5.0, 6.0]);
        assert_eq!(floats(run("whole", [-4, 7])), [1.0, 2.0, 0.0, 4.0, 5.0, 6.0]);
    }
}
