//! TF1's conditionals and containers.

use tench::{Code, Model, Result, Tensor};

use crate::support::{assert_fails, fetch, floats, function, graphs, graphs_with, int, vector};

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

#[test]
fn older_arrays_and_stacks_behave_as_the_newest() {
    let graph = "
        x = feed f32
        n = feed i32
        order = i32[2] 1 0
        a = TensorArray n dtype=DT_FLOAT
        filled = TensorArrayUnpack a x x
        v1 = TensorArrayPack a filled dtype=DT_FLOAT
        b = TensorArrayV2 n dtype=DT_FLOAT
        spread = TensorArrayScatterV2 b order x x
        size = TensorArraySizeV2 b spread
        one = i32[] 1
        v2 = TensorArrayReadV2 b one spread dtype=DT_FLOAT
        stack = Stack elem_type=DT_FLOAT
        pushed = StackPush stack x
        popped = StackPop stack ^pushed
        closed = StackClose stack ^popped
        late = StackPush stack x ^closed";
    for model in graphs(graph) {
        let run = |name, n| fetch(&model, name, &[("x", vector(&[1.0, 2.0])), ("n", int(n))]);
        assert_eq!(floats(run("v1", 2)), [1.0, 2.0]);
        assert_fails(run("v1", 3), Code::InvalidArgument, &["3 elements", "2 rows"]);
        assert_eq!((floats(run("v2", 2)), run("size", 2)), (vec![1.0], Ok(int(2))));
        assert_eq!(floats(run("popped", 2)), [1.0, 2.0]);
        assert_fails(run("late", 2), Code::InvalidArgument, &["closed"]);
    }
}

#[test]
fn a_stored_sparse_tensor_is_taken_once() {
    let graph = "
        indices = i64[3,2] 0 1 2 0 2 3
        values = f32[3] 1 2 3
        shape = i64[2] 3 4
        order = i32[2] 2 0
        handles = AddManySparseToTensorsMap indices values shape shared_name='map'
        picked = Gather handles order
        y = TakeManySparseFromTensorsMap picked dtype=DT_FLOAT shared_name='map'
        again = TakeManySparseFromTensorsMap picked ^y dtype=DT_FLOAT shared_name='map'";
    let model = graphs(graph).next().unwrap();
    assert_eq!(fetch(&model, "y", &[]), Tensor::new(&[3, 2], &[0i64, 0, 0, 3, 1, 1]));
    assert_eq!(floats(fetch(&model, "y:1", &[])), [2.0, 3.0, 1.0]);
    assert_eq!(fetch(&model, "y:2", &[]), Tensor::new(&[2], &[2i64, 4]));
    assert_fails(fetch(&model, "again", &[]), Code::InvalidArgument, &["handle"]);
}

#[test]
fn the_gradient_of_packed_rows_is_their_values() {
    let graph = "
        x = feed f32
        splits = i64[3] 0 1 3
        shape = i32[1] 3
        rows = RaggedTensorToVariant splits x batched_input=true
        y = RaggedTensorToVariantGradient rows splits shape Tvalues=DT_FLOAT";
    let (model, x) = (graphs(graph).next().unwrap(), vector(&[1.0, 2.0, 3.0]));
    assert_eq!(fetch(&model, "y", &[("x", x.clone())]), Ok(x));
}

#[test]
fn a_critical_section_admits_one_call_at_a_time() {
    let graph = "
        zero = f32[] 0
        one = f32[] 1
        v = VarHandleOp dtype=DT_FLOAT shared_name='v'
        start = AssignVariableOp v zero
        started = ReadVariableOp v ^start
        mutex = MutexV2
        lock = MutexLock mutex
        old = ReadVariableOp v ^lock
        slow = Lgamma one ^old
        step = AddV2 slow one
        new = AddV2 old step
        write = AssignVariableOp v new
        unlock = ConsumeMutexLock lock ^write
        y = Identity new ^unlock
        twice = MutexLock mutex ^lock
        both = ConsumeMutexLock lock ^twice
        stuck = Identity one ^both";
    let model = graphs(graph).next().unwrap();
    fetch(&model, "started", &[]).unwrap();
    assert_fails(fetch(&model, "stuck", &[]), Code::FailedPrecondition, &["already holds"]);
    let count = || (0..200).for_each(|_| drop(fetch(&model, "y", &[]).unwrap()));
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count))));
    assert_eq!(floats(fetch(&model, "y", &[])), [801.0]);
}

#[test]
fn a_batched_function_is_a_call_and_print_hands_its_input_on() {
    let negate = crate::support::function("negate", "x", "y = Neg x", "y:y:0");
    let graph = "
        x = feed f32
        called = BatchFunction x f=@negate
        y = Print called x first_n=0
        text = string[] 'a'
        wrong = PrintV2 text output_stream='nowhere'
        z = Identity x ^wrong";
    let model = crate::support::graphs_with(graph, &[negate]).next().unwrap();
    let x = [("x", vector(&[1.0]))];
    assert_eq!(floats(fetch(&model, "y", &x)), [-1.0]);
    assert_fails(fetch(&model, "z", &x), Code::InvalidArgument, &["nowhere"]);
}

/// Running totals of the first `n` elements of `x`, read at the index that `read_at` names.
fn totals(read_at: &str) -> impl Iterator<Item = Model> {
    let args = "i total flow n given filled made";
    let condition = function("goes_on", args, "y = Less i n", "y:z:0");
    let body = format!(
        "one = i32[] 1
        item = TensorArrayReadV3 given {read_at} filled dtype=DT_FLOAT
        sum = AddV2 total item:value:0
        write = TensorArrayWriteV3 made i sum:z:0 flow
        next = AddV2 i one:output:0"
    );
    let body =
        function("add", args, &body, "next:z:0 sum:z:0 write:flow_out:0 n given filled made");
    let graph = "
        x = feed f32
        n = feed i32
        zero = i32[] 0
        one = i32[] 1
        three = i32[] 3
        nothing = f32[] 0
        all = Range zero three one
        given = TensorArrayV3 three dtype=DT_FLOAT
        filled = TensorArrayScatterV3 given all x given:1
        made = TensorArrayV3 three dtype=DT_FLOAT element_shape=[]
        loop = While zero nothing made:1 n given filled made cond=@goes_on body=@add
        size = TensorArraySizeV3 made loop:2
        each = Range zero size one
        y = TensorArrayGatherV3 made each loop:2 dtype=DT_FLOAT";
    graphs_with(graph, &[condition, body])
}

fn totals_up_to(model: &Model, n: i32) -> Result<Tensor> {
    fetch(model, "y", &[("x", vector(&[1.0, 2.0, 4.0])), ("n", int(n))])
}

#[test]
fn a_loop_that_counts_through_arrays_is_one_program() {
    for model in totals("i") {
        assert_eq!(floats(totals_up_to(&model, 3)), [1.0, 3.0, 7.0]);
        assert_eq!(floats(totals_up_to(&model, 2)), [1.0, 3.0, 0.0]);
        assert_eq!(model.compilations(), 1);
        assert_fails(totals_up_to(&model, 4), Code::InvalidArgument, &["'item'"]);
    }
}

#[test]
fn any_other_index_may_still_read_an_element_only_once() {
    for model in totals("one:output:0") {
        assert_eq!(floats(totals_up_to(&model, 1)), [2.0, 0.0, 0.0]);
        assert_fails(totals_up_to(&model, 2), Code::InvalidArgument, &["clear_after_read"]);
    }
}
