use tench_graph::{DataType, Graph, NodeId, PartialShape};
use tench_tensor::{Code, DType, Tensor};

use crate::{assert_fails, graph, nodes};

#[test]
fn getters_convert_or_name_the_mismatch() {
    let graph = graph(
        "n Op | axis=i:-1 sizes=list{i:[1,2]} none=list{} padding=s:'SAME' T=type:DT_HALF_REF
         Q=type:DT_INT4 shape=shape{dim{size:-1}dim{size:3}} value=tensor{dtype:DT_INT32,int_val:7}",
        &[],
    );
    let node = &graph.nodes()[0];
    assert_eq!(node.attr_or("axis", 0_i64), Ok(-1));
    assert_eq!(node.attr_or("stripped", true), Ok(true));
    assert_eq!(node.attr("sizes"), Ok(vec![1_usize, 2]));
    assert_eq!(node.attr("none"), Ok(Vec::<DType>::new()));
    assert_eq!(node.attr("padding"), Ok("SAME"));
    assert_eq!(node.attr("T"), Ok(DType::F16));
    assert_eq!(node.attr("value"), Ok(Tensor::scalar(7)));
    assert_eq!(node.attr::<DataType>("Q").unwrap().to_string(), "int4");
    let shape: &PartialShape = node.attr("shape").unwrap();
    assert_eq!(shape.to_string(), "[?, 3]");
    assert!(shape.accepts(&[5, 3]) && !shape.accepts(&[5, 4]) && !shape.accepts(&[3]));

    let wrong = "attribute 'axis': expected a bool, got the int -1";
    assert_fails(node.attr_or("axis", false), Code::InvalidArgument, wrong);
    assert_fails(node.attr::<usize>("axis"), Code::InvalidArgument, "at least 0");
    assert_fails(node.attr::<i64>("N"), Code::InvalidArgument, "attribute 'N' is missing");
    assert_fails(node.attr::<DType>("Q"), Code::Unimplemented, "int4");
}

#[test]
fn an_old_placeholders_empty_shape_is_unknown() {
    for (producer, expected) in [(0, "[...]"), (21, "[...]"), (22, "[]")] {
        let node = nodes("node", "x Placeholder | shape=shape{} dtype=type:DT_FLOAT");
        let graph =
            Graph::from_text(&format!("{node} versions {{ producer: {producer} }}")).unwrap();
        let info = graph.tensor_info(NodeId(0).output(0));
        assert_eq!((info.shape.to_string(), info.dtype), (expected.into(), DType::F32.into()));
    }
}

#[test]
fn outputs_are_counted_from_attributes() {
    let graph = graph(
        "a Relu; b NoOp; c Unique; d Split | num_split=i:3; e IdentityN | T=list{type:[1,3]};
         f ParseExample | Nsparse=i:2 sparse_types=list{type:[1,7]} Tdense=list{type:1};
         g Unpack | num=i:99999999999",
        &[],
    );
    let counts: Vec<_> = graph.nodes()[..6].iter().map(|n| n.output_count().unwrap()).collect();
    assert_eq!(counts, [1, 0, 2, 3, 2, 7]);
    assert_fails(graph.nodes()[6].output_count(), Code::InvalidArgument, "over the limit");
}
