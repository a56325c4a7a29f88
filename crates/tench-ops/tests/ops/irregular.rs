//! What the tables cannot hold: variants, limits, and an op that TensorFlow has dropped.

use tench_tensor::{Code, Tensor};

use crate::case::tensor;
use crate::lower::on_host;

fn tensors<const N: usize>(texts: [&str; N]) -> Vec<Tensor> {
    texts.map(tensor).into()
}

#[test]
fn ragged_rows_can_be_gathered_while_packed() {
    let ragged = tensors(["int64[4] 0 2 2 3", "int64[4] 0 1 3 4", r#"string[4] "a" "b" "c" "d""#]);
    let rows = on_host("RaggedTensorToVariant batched_input=true", &ragged).unwrap();
    assert_eq!(on_host("Shape", &rows).unwrap(), tensors(["int32[1] 3"]));
    let picked = on_host("Gather", &[rows[0].clone(), tensor("int32[3] 2 1 0")]).unwrap();
    let unpack = "RaggedTensorFromVariant input_ragged_rank=-1 output_ragged_rank=2 Tvalues=";
    assert_eq!(
        on_host(&format!("{unpack}string"), &picked).unwrap(),
        tensors(["int64[4] 0 1 1 3", "int64[4] 0 1 2 4", r#"string[4] "d" "a" "b" "c""#])
    );
    let mistaken = on_host(&format!("{unpack}int32"), &picked);
    assert_eq!(mistaken.unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn sparse_rows_survive_being_packed() {
    let sparse = tensors(["int64[3,2] 0 1 2 0 2 3", "float32[3] 1 2 3", "int64[2] 3 4"]);
    for packing in ["string", "variant"] {
        let rows = on_host(&format!("SerializeManySparse out_type={packing}"), &sparse).unwrap();
        assert_eq!(rows[0].shape(), [3, 3]);
        assert_eq!(on_host("DeserializeSparse dtype=float32", &rows).unwrap(), sparse);
    }
}

#[test]
fn quantile_buckets_end_at_their_boundaries() {
    let inputs =
        tensors(["float32[5] -1 0 0.5 2 9", "float32[1] 4", "float32[3] 0 1 2", "float32[0]"]);
    let buckets = on_host("BoostedTreesBucketize", &inputs).unwrap();
    assert_eq!(buckets, tensors(["int32[5] 0 0 1 2 2", "int32[1] 0"]));
}

#[test]
fn strings_do_not_mix_with_the_integers_that_stand_for_them() {
    let inputs = tensors([r#"string[1] "a""#, "uint64[1] 9", "int32[] 0"]);
    for (op, count) in [("ConcatV2", 3), ("Add", 2)] {
        assert_eq!(on_host(op, &inputs[..count]).unwrap_err().code(), Code::InvalidArgument);
    }
}

#[test]
fn a_corrupt_size_is_refused_before_it_is_allocated() {
    let long = Tensor::from_strings(&[1], [vec![b'a'; 1 << 20]].into_iter().collect()).unwrap();
    let huge = "int64[1] 1000000000000000";
    let calls = [
        ("Tile", vec![long, tensor("int32[1] 4096")]),
        ("SparseToDense", tensors(["int64[0,1]", huge, "int32[0]", "int32[] 0"])),
        ("SparseFillEmptyRows", tensors(["int64[0,1]", "int32[0]", huge, "int32[] 0"])),
        ("RaggedRange", tensors(["int64[] 0", huge, "int64[] 1"])),
        ("SegmentSum", tensors(["float32[1] 1", huge])),
    ];
    for (op, inputs) in calls {
        assert_eq!(on_host(op, &inputs).unwrap_err().code(), Code::ResourceExhausted, "{op}");
    }
}
