use std::sync::Arc;

use tench_graph::Graph;
use tench_tensor::{Code, DType};

use crate::{assert_fails, function, graph, listing};

#[test]
fn calls_dissolve_and_names_keep_their_path() {
    let inner = "u Unique a; out Identity u:idx:0; spare Neg a";
    let outer = "call inner b; y Abs call:r1:0";
    let functions = [
        function("inner", "a", inner, &["spare:y:0", "out:output:0"], ""),
        function("outer", "ignored b", outer, &["y:y:0", "b"], ""),
        function("broken", "", "n Neg nowhere", &[], ""),
    ];
    let main = "x Placeholder; n Neg x; c PartitionedCall n x | f=func{name:'outer'}; z Add c c:1";
    let body = graph(main, &functions).prune(&["x"], &["z"], &[]).unwrap();
    assert_eq!(listing(&body), "x() c/call/u(x) c/y(c/call/u:1) z(c/y x)");
}

#[test]
fn effects_run_in_order_whatever_is_fetched() {
    let body = "second AssignAddVariableOp v x ^first; first AssignVariableOp v x;
                check Neg x; unread ReadVariableOp v; draw RandomUniform x";
    let control = "control_ret { key: 'check' value: 'check' }";
    let functions = [function("step", "v x", body, &["x"], control)];
    let main = "v VarHandleOp; x Placeholder; after ReadVariableOp v ^c;
                c StatefulPartitionedCall v x ^before | Tout=list{type:1} f=func{name:'step'};
                before Abs x";
    let graph = graph(main, &functions);
    let effects = "x() v() before(x) c/first(v x) c/second(v x) c/check(x) c/draw(x)";
    assert_eq!(listing(&graph.prune(&["x"], &["c"], &[]).unwrap()), effects);
    assert_eq!(listing(&graph.prune(&["x"], &[], &["c"]).unwrap()), effects);
    let read = graph.prune(&["x"], &["after"], &[]).unwrap();
    assert_eq!(listing(&read), format!("{effects} after(v)"));
}

#[test]
fn a_call_on_one_side_of_a_switch_is_dead_as_a_whole() {
    let functions = [function("f", "a b", "k Const; log PrintV2 b", &["k:output:0"], "")];
    let graph = graph("x Placeholder; s Switch x x; c f s:1 x; m Merge s c", &functions);
    let expected = "x() s(x x) c/a(s:1) c(^c/a ^x) c/b(x ^c) c/k(^c) c/log(c/b) m(s c/k)";
    assert_eq!(listing(&graph.prune(&["x"], &["m"], &[]).unwrap()), expected);
}

#[test]
fn attributes_and_lists_are_instantiated_for_each_call() {
    let generic = format!(
        "function {{
            signature {{
                name: 'halves' input_arg {{ name: 'xs' number_attr: 'N' }}
                output_arg {{ name: 'parts' number_attr: 'N' }}
                attr {{ name: 'N' }} attr {{ name: 'T' default_value {{ type: DT_FLOAT }} }}
            }}
            {} ret {{ key: 'parts' value: 'split:output' }}
        }}",
        crate::nodes(
            "node_def",
            "sum AddN xs | T=placeholder:'T'; split Split xs:0 sum:sum:0 | num_split=placeholder:'N'"
        )
    );
    let main = "x Placeholder; a halves x x | N=i:2; b halves a:1 | N=i:1 T=type:DT_INT32";
    let body = graph(main, &[generic]).prune(&["x"], &["b"], &[]).unwrap();
    let expected = "x() a/sum(x x) a/split(x a/sum) b/sum(a/split:1) b/split(a/split:1 b/sum)";
    assert_eq!(listing(&body), expected);
    assert_eq!([1, 3].map(|at| body.nodes[at].attr("T")), [Ok(DType::F32), Ok(DType::I32)]);
}

#[test]
fn branches_are_inlined_on_demand_and_walked_once() {
    let functions = [
        function("leaf", "a", "n Neg a", &["n:y:0"], ""),
        function("branch", "a", "c leaf a", &["c:r0:0"], ""),
    ];
    let branches = "branches=list{func{name:'branch'}func{name:'branch'}} Tout=list{type:1}";
    let graph = graph(&format!("x Placeholder; y Case x x | {branches}"), &functions);
    let body = graph.prune(&["x"], &["y"], &[]).unwrap();
    let branches = body.nodes[1].attrs.functions().map(|f| graph.library().body(f).unwrap());
    let branches: Vec<_> = branches.collect();
    assert!(Arc::ptr_eq(&branches[0], &branches[1]));
    assert_eq!(listing(&branches[0]), "a() c/n(a)");
    let mut ops = Vec::new();
    graph.library().walk(&body, &mut |node| ops.push(node.op.clone())).unwrap();
    assert_eq!(ops, ["Case", "Neg"]);
}

/// `f0` calls `f1` and so on, with `body` standing for each and `NEXT` for its callee.
fn tower(depth: usize, body: &str) -> Graph {
    let level = |at: usize| {
        let body = if at + 1 < depth { body } else { "y Neg a" };
        let body = body.replace("NEXT", &format!("f{}", at + 1));
        function(&format!("f{at}"), "a", &body, &["y:output:0"], "")
    };
    graph("x Placeholder; y f0 x", &(0..depth).map(level).collect::<Vec<_>>())
}

#[test]
fn depth_recursion_and_blow_up_are_refused() {
    let prune = |graph: Graph| graph.prune(&["x"], &["y"], &[]);
    let call = "y PartitionedCall a | Tout=list{type:1} f=func{name:'NEXT'}";
    assert_eq!(prune(tower(100, call)).unwrap().nodes.len(), 2);
    assert_fails(prune(tower(101, call)), Code::InvalidArgument, "call_depth of 100");

    let both = "y If a a | then_branch=func{name:'NEXT'} else_branch=func{name:'NEXT'}";
    for body in [both, "first NEXT a; second NEXT first:r0:0; y Neg second:r0:0"] {
        assert_fails(prune(tower(60, body)), Code::ResourceExhausted, "2000000 nodes");
    }
    for body in [call, both] {
        assert_fails(prune(tower(2, &body.replace("NEXT", "f0"))), Code::Unimplemented, "f0 -> f0");
    }
}

#[test]
fn broken_calls_are_named() {
    let functions = [
        function("f", "a", "", &["a"], ""),
        function("typo", "a", "u Unique a", &["u:index:0"], ""),
        function("cycle", "", "p Neg q:y:0; q Neg p:y:0", &["p:y:0"], ""),
    ];
    let cases = [
        ("y PartitionedCall x | Tout=list{type:1} f=func{name:'g'}", Code::NotFound, "'g'"),
        ("y f x x", Code::InvalidArgument, "takes 1 arguments, got 2"),
        ("c f x; y Neg c:1", Code::InvalidArgument, "node 'c' (f) has no output 1"),
        ("y typo x", Code::InvalidArgument, "no output 'index', only y, idx"),
        ("y cycle", Code::InvalidArgument, "function 'cycle': the graph has a cycle"),
    ];
    for (main, code, phrase) in cases {
        let graph = graph(&format!("x Placeholder; {main}"), &functions);
        assert_fails(graph.prune(&["x"], &["y"], &[]), code, phrase);
    }
}
