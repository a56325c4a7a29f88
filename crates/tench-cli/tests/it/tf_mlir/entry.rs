//! `main`, and the names that `tf.entry_function` gives.

use super::*;

const NAMES: &str = r#"inputs = "x,y", outputs = "z""#;

#[test]
fn l1_a_module_runs_and_still_does_once_printed() -> Result<()> {
    let generic = tench_mlir::parse(&text("multiply"))?.to_string();
    for model in both_forms("multiply").into_iter().chain([Model::from_bytes(generic.as_bytes())?])
    {
        let feeds = [("x", Tensor::scalar(2f32)), ("y", Tensor::scalar(3f32))];
        assert_eq!(model.run(&["z"], feeds.clone())?[0].as_slice::<f32>()?, [6.0]);
        let outputs = model.signature("serving_default")?.call(feeds)?;
        assert_eq!(outputs.get("z")?.as_slice::<f32>()?, [6.0]);
    }
    Ok(())
}

#[test]
fn l2_empty_text_and_garbage_are_refused() {
    assert_fails(load(""), Code::Internal, &["empty"]);
    assert_fails(load("garbage"), Code::InvalidArgument, &["line 1, column 1"]);
}

#[test]
fn l3_the_entry_names_must_fit() {
    for (names, reason) in [
        (r#"inputs = "x,y""#, "needs the string 'outputs'"),
        (r#"inputs = 1, outputs = "z""#, "needs the string 'inputs'"),
        (r#"inputs = "x", outputs = "z""#, "names 1 inputs, and there are 2"),
        (r#"inputs = "x,y", outputs = "z,w""#, "names 2 outputs, and there are 1"),
        (r#"inputs = "x:1,y", outputs = "z""#, "'x:1' must name port 0"),
    ] {
        assert_fails(edited("multiply", NAMES, names), Code::Internal, &["line 3", reason]);
    }
}

#[test]
fn empty_names_are_dropped() -> Result<()> {
    let model = edited("multiply", NAMES, r#"inputs = ",a:0,,b,", outputs = """#)?;
    let feeds = [("a", Tensor::scalar(2f32)), ("b", Tensor::scalar(4f32))];
    assert_eq!(model.run(&["result0"], feeds)?[0].as_slice::<f32>()?, [8.0]);
    Ok(())
}

#[test]
fn the_entry_is_main_with_a_body_and_tensors() -> Result<()> {
    assert_fails(edited("multiply", "@main", "@other"), Code::FailedPrecondition, &["@main"]);
    let traced = edited("multiply", "@main", "@__inference_product_7")?;
    assert_eq!(on_scalars(&traced, &[2.0, 5.0])?, [10.0]);
    let declared = format!("{}func.func private @f()", text("clusters"));
    assert_fails(load(&declared), Code::FailedPrecondition, &["@f has no body"]);
    let plain = "module attributes {tf.versions = {}} { func.func @main(%x: f32) { return } }";
    assert_fails(load(plain), Code::InvalidArgument, &["argument 0", "expected a tensor, got f32"]);
    Ok(())
}

#[test]
fn the_versions_reach_the_graph() -> Result<()> {
    let graph = tench_tfmlir::convert(&tench_mlir::parse(&text("multiply"))?)?.graph;
    assert_eq!(graph.versions.map(|it| (it.producer, it.min_consumer)), Some((268, 12)));
    Ok(())
}

#[test]
fn a_graph_without_fetches_is_bare_and_named_by_its_locations() -> Result<()> {
    let model = load(
        r#"func.func @main() { tf_executor.graph {
          %x, %c0 = tf_executor.island wraps "tf.Placeholder"() : () -> tensor<*xf32> loc(fused["Placeholder:", "in/x"])
          %y, %c1 = tf_executor.island wraps "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
          tf_executor.fetch } return }"#,
    )?;
    assert!(model.is_bare_graph());
    assert_eq!(
        model.run(&["Neg"], [("in/x", Tensor::scalar(2f32))])?[0].as_slice::<f32>()?,
        [-2.0]
    );
    Ok(())
}

#[test]
fn only_the_control_outputs_of_a_graph_run() -> Result<()> {
    let module = |controls: &str| {
        format!(
            r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {{ %0 = tf_executor.graph {{
              %no, %c0 = tf_executor.island wraps "tf.Const"() {{value = dense<false> : tensor<i1>}} : () -> tensor<i1>
              %c1 = tf_executor.island wraps "tf.Assert"(%no, %x) : (tensor<i1>, tensor<f32>) -> ()
              tf_executor.fetch %x{controls} }} return %0 : tensor<f32> }}"#
        )
    };
    assert_eq!(on_scalars(&load(&module(" : tensor<f32>"))?, &[1.0])?, [1.0]);
    let checked = load(&module(", %c1 : tensor<f32>, !tf_executor.control"))?;
    assert_fails(on_scalars(&checked, &[1.0]), Code::InvalidArgument, &["Assert"]);
    Ok(())
}

#[test]
fn the_commands_take_a_module() {
    let file = path("multiply");
    let outputs = tench(&["run", &file, "--input", "x=2", "--input", "y=3", "--json"]).json();
    assert_eq!(outputs["z"], 6.0);
    assert_has(&tench(&["inspect", &file]).success().stdout, &["every op is supported"]);
    let scratch = Scratch::new();
    let compiled = tench(&["compile", &file, "--out", &scratch.path("library")]);
    if cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")) {
        compiled.success();
    } else {
        compiled.failure(&["UNIMPLEMENTED", "x86-64 Linux"]);
    }
}
