use tench_formats::proto::{self, GraphDef, NodeDef};
use tench_graph::{Graph, Model};
use tench_tensor::Code;

use crate::interpreter::run;
use crate::{assert_fails, fixture, graph, listing};

#[test]
fn frames_compute_what_tensorflow_does() {
    let graph = Model::load(&fixture("loops.pb"), &[]).unwrap().graph;
    let body = graph.prune(&["n"], &["nested", "guarded"], &[]).unwrap();
    for (n, expected) in [(0, [0, 0]), (3, [9, 192]), (5, [56, 160])] {
        assert_eq!(run(graph.library(), &body, &[n]), expected);
    }
    let mut loops = 0;
    graph.library().walk(&body, &mut |node| loops += usize::from(node.op == "While")).unwrap();
    assert_eq!(loops, 3);
}

const COUNTER: &str = "
    x Placeholder; ready Assert x; enter Enter x ^ready | frame_name=s:'count/while_context';
    limit Enter x | frame_name=s:'count/while_context' is_constant=b:true;
    merge Merge enter next; less Less merge limit; cond LoopCond less; switch Switch merge cond;
    pivot Identity switch:1; log PrintV2 pivot; step Neg pivot; next NextIteration step ^log;
    y Exit switch";

#[test]
fn a_frame_keeps_its_effects_and_passes_its_constants_on() {
    let graph = graph(COUNTER, &[]);
    let body = graph.prune(&["x"], &["y"], &[]).unwrap();
    assert_eq!(listing(&body), "x() ready(x) count(x x)");
    assert_eq!(body.nodes[2].output_count(), Ok(2));
    let part = |name| graph.library().body(body.nodes[2].attr(name).unwrap()).unwrap();
    assert_eq!(listing(&part("cond")), "enter() limit() less(enter limit)");
    assert_eq!(listing(&part("body")), "enter() limit() log(enter) step(enter)");
    let results: Vec<_> = part("body").results.iter().map(|result| result.node.index()).collect();
    assert_eq!(results, [3, 1]);
}

#[test]
fn a_frame_cannot_be_entered_or_left_sideways() {
    let prune = |text: &str, feeds: &[&str], fetch| graph(text, &[]).prune(feeds, &[fetch], &[]);
    assert_fails(prune(COUNTER, &["x"], "step"), Code::InvalidArgument, "cannot be fetched");
    assert_fails(prune(COUNTER, &["x", "limit"], "y"), Code::InvalidArgument, "different loop");
    let cases = [
        ("cond LoopCond", "cond Identity", Code::InvalidArgument, "expected one LoopCond"),
        ("less Less merge limit", "less Less merge limit:1", Code::InvalidArgument, "no output 1"),
        ("Merge enter next", "Merge enter ^next", Code::Unimplemented, "(NextIteration)"),
        ("y Exit switch", "y Exit step", Code::Unimplemented, "node 'y' (Exit)"),
        ("y Exit switch", "y Exit x", Code::InvalidArgument, "not inside a loop"),
    ];
    for (from, to, code, phrase) in cases {
        assert_fails(prune(&COUNTER.replace(from, to), &["x"], "y"), code, phrase);
    }
}

#[test]
fn rewired_frames_give_an_ordered_body_or_an_error() {
    let file = std::fs::read(fixture("loops.pb")).unwrap().into();
    let original: GraphDef = proto::decode(&file).unwrap();
    let nodes: Vec<NodeDef> = original.node.iter().map(|n| proto::decode(n).unwrap()).collect();
    let mut random = fastrand::Rng::with_seed(4);
    let mut accepted = 0;
    for _ in 0..1000 {
        let mut mutant = original.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..nodes.len());
            let (mut node, other) = (nodes[at].clone(), &nodes[random.usize(..nodes.len())]);
            match random.u8(..5) {
                0 => node.op.clone_from(&other.op),
                1 => node.input.clone_from(&other.input),
                2 => node.input.push(format!("^{}", other.name)),
                3 => drop(node.input.pop()),
                _ => node.input.insert(0, format!("{}:{}", other.name, random.u8(..2))),
            }
            mutant.node[at] = proto::encode(&node);
        }
        let graph = Graph::from_proto(mutant).unwrap();
        if let Ok(body) = graph.prune(&["n"], &["nested", "guarded"], &[]) {
            accepted += 1;
            for (at, node) in body.nodes.iter().enumerate() {
                assert!(node.dependencies().all(|id| id.index() < at));
            }
        }
    }
    assert!((1..1000).contains(&accepted));
}
