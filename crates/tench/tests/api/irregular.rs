use tench::{Code, Tensor};

use crate::support::{assert_fails, fetch, floats, graphs, int, vector, words};

#[test]
fn sizes_that_depend_on_data_cost_no_compilation_per_call() {
    let graph = "
        x = feed f32
        zero = f32[] 0
        axis = i32[] 0
        flat = i32[1] -1
        positive = Greater x zero
        places = Where positive
        picks = Reshape places flat
        kept = GatherV2 x picks axis
        distinct = Unique kept
        squares = Mul distinct distinct
        y = Sum squares axis";
    for model in graphs(graph) {
        let mut random = fastrand::Rng::with_seed(0);
        for length in 0..100 {
            let x = Vec::from_iter((0..length).map(|_| random.i8(-20..20) as f32));
            let present = (1..20).map(|n| n as f32).filter(|n| x.contains(n));
            let expected: f32 = present.map(|n| n * n).sum();
            assert_eq!(floats(fetch(&model, "y", &[("x", vector(&x))])), [expected]);
        }
        assert!(model.compilations() <= 8, "{}", model.compilations());
    }
}

#[test]
fn strings_of_changing_shapes_pass_through_one_node() {
    let graph = "
        x = feed string
        axis = i32[] 0
        end = string[1] '.'
        joined = ConcatV2 x end axis
        y = Add joined end";
    let model = graphs(graph).next().unwrap();
    for length in [2, 0, 1, 3, 3] {
        let given = words(&["a", "", "bc"][..length]);
        let expected = [&["a.", ".", "bc."][..length], &[".."]].concat();
        assert_eq!(fetch(&model, "y", &[("x", given)]), Ok(words(&expected)));
    }
    assert_eq!(model.compilations(), 0);
}

#[test]
fn a_string_variable_can_be_scattered_into_and_gathered_from() {
    let graph = "
        index = feed i32
        word = feed string
        start = string[2] 'a' 'b'
        both = i32[2] 1 0
        v = VarHandleOp dtype=DT_STRING shared_name='v'
        assign = AssignVariableOp v start dtype=DT_STRING
        started = Identity both ^assign
        update = ResourceScatterUpdate v index word dtype=DT_STRING
        y = ResourceGather v both ^update dtype=DT_STRING";
    let model = graphs(graph).next().unwrap();
    fetch(&model, "started", &[]).unwrap();
    let set = |index, word| {
        let word = Tensor::from_strings(&[], [word]).unwrap();
        fetch(&model, "y", &[("index", int(index)), ("word", word)])
    };
    assert_eq!(set(0, "c"), Ok(words(&["b", "c"])));
    assert_fails(set(2, "lost"), Code::InvalidArgument, &["node 'update'", "[0, 2)"]);
    assert_eq!(set(1, "d"), Ok(words(&["d", "c"])));
}

/// What `tf.nn.safe_embedding_lookup_sparse` makes, up to the bags.
#[test]
fn a_sparse_embedding_lookup_runs_as_a_few_host_steps() {
    let graph = "
        indices = feed i64
        ids = feed i64
        shape = i64[2] 3 4
        table = f32[3,2] 1 2 10 20 100 200
        zero = i64[] 0
        axis = i32[] 0
        flat = i32[1] -1
        valid = GreaterEqual ids zero
        places = Where valid
        picks = Reshape places flat
        kept_indices = GatherV2 indices picks axis
        kept_ids = GatherV2 ids picks axis
        filled = SparseFillEmptyRows kept_indices kept_ids shape zero
        begin = i32[2] 0 0
        end = i32[2] 0 1
        steps = i32[2] 1 1
        rows = StridedSlice filled begin end steps begin_mask=1 end_mask=1 shrink_axis_mask=2
        narrow = Cast rows SrcT=DT_INT64 DstT=DT_INT32
        distinct = Unique filled:1
        found = GatherV2 table distinct axis
        mean = SparseSegmentMean found distinct:1 rows
        sum = SparseSegmentSum found distinct:1 narrow";
    for model in graphs(graph) {
        let feeds = |ids: [i64; 4]| {
            let indices = Tensor::new(&[4, 2], &[0i64, 0, 0, 1, 2, 0, 2, 1]).unwrap();
            [("indices", indices), ("ids", Tensor::new(&[4], &ids).unwrap())]
        };
        let run = |name, ids| fetch(&model, name, &feeds(ids));
        assert_eq!(floats(run("mean", [1, 2, 1, 1])), [55.0, 110.0, 1.0, 2.0, 10.0, 20.0]);
        assert_eq!(floats(run("mean", [-1, 2, -5, -1])), [100.0, 200.0, 1.0, 2.0, 1.0, 2.0]);
        assert_fails(run("mean", [0, 3, 0, 0]), Code::InvalidArgument, &["3 is not in [0, 3)"]);
        assert_eq!(model.compilations(), 1, "only the comparison is compiled");
        assert_eq!(floats(run("sum", [1, 2, 1, 1])), [110.0, 220.0, 1.0, 2.0, 20.0, 40.0]);
        // A link that something else reads is still computed.
        let both = model.run(&["mean", "found"], feeds([2, 2, 2, 1])).unwrap();
        assert_eq!(floats(Ok(both[0].clone())), [100.0, 200.0, 1.0, 2.0, 55.0, 110.0]);
        assert_eq!(floats(Ok(both[1].clone())), [100.0, 200.0, 1.0, 2.0, 10.0, 20.0]);
    }
}
