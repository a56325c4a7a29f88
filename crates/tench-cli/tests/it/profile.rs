use serde_json::Value;

use crate::{DIGITS, Scratch, assert_has, tench};

const CONTROL_FLOW: &str = "crates/tench/tests/fixtures/control_flow";

/// A product with a ReLU, and a host op whose name needs escaping everywhere.
const MIXED: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "w" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "layer/product" op: "MatMul" input: "x" input: "w" }
node { name: "layer/relu" op: "Relu" input: "layer/product" }
node { name: "\"]}\\\n\033" op: "AsString" input: "layer/relu" }
node { name: "y" op: "StringToNumber" input: "\"]}\\\n\033" }"#;

fn profile_mixed(flags: &[&str]) -> crate::Outcome {
    let scratch = Scratch::new();
    let model = scratch.write("mixed.pbtxt", MIXED);
    let line = ["profile", &model, "--fetch", "y", "--shape", "x=6x10,w=10x20", "--seconds", "0"];
    tench(&[&line, flags].concat())
}

fn of_kind<'a>(profile: &'a Value, kind: &str) -> &'a Value {
    let mut steps = profile["steps"].as_array().unwrap().iter();
    steps.find(|step| step["kind"] == kind).unwrap_or_else(|| panic!("no {kind} in {profile:#}"))
}

#[test]
fn a_step_has_its_nodes_shapes_and_work() {
    let profile = profile_mixed(&["--json"]).json();
    let product = of_kind(&profile, "product");
    assert_eq!(product["nodes"][0], "node 'layer/product' (MatMul)");
    assert_eq!(product["nodes"][1], "node 'layer/relu' (Relu)");
    assert_eq!(product["shapes"], "f32[6,10] f32[10,20] -> f32[6,20]");
    let epilogue = product["ops"].as_array().unwrap().len() - 1;
    assert_eq!(product["flops"], (6 * 20 * (2 * 10 + epilogue)) as f64);
    assert_eq!(product["bytes"], (4 * (6 * 10 + 10 * 20 + 6 * 20)) as f64);
    assert!(product["seconds"].as_f64() > Some(0.0));
    assert!(profile["peak"]["flops_per_second"].as_f64() > Some(0.0));

    let host = of_kind(&profile, "AsString");
    assert_eq!((&host["host"], &host["shapes"]), (&true.into(), &"f32[6,20]".into()));
}

#[test]
fn names_stay_text_in_the_table_and_the_trace() {
    let scratch = Scratch::new();
    let path = scratch.path("trace.json");
    let table = profile_mixed(&["--trace", &path, "--nodes"]).success().stdout;
    assert_has(&table, &["GFLOP/s", "host AsString", r#"node '"]}\\n\u{1b}' (AsString)"#]);

    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let event = |name| trace["traceEvents"].as_array().unwrap().iter().find(|e| e["name"] == name);
    let [program, product, host] =
        ["program", "product", "host AsString"].map(|n| event(n).unwrap());
    assert_eq!(host["args"]["nodes"][0], "node '\"]}\\\n\x1b' (AsString)");
    let start = |event: &Value| event["ts"].as_f64().unwrap();
    let end = |event: &Value| start(event) + event["dur"].as_f64().unwrap();
    assert!([start(program), start(product), end(product), end(program), start(host)].is_sorted());
}

#[test]
fn steps_inside_a_loop_count_their_trips() {
    let inputs = ["--input", "x=[1]", "--input", "n=7", "--input", "word=\"a\""];
    let line =
        ["profile", CONTROL_FLOW, "--signature", "count_on_host", "--seconds", "0", "--json"];
    let profile = tench(&[&line[..], &inputs].concat()).json();
    let steps = profile["steps"].as_array().unwrap();
    let host_loop = steps.iter().position(|step| step["kind"] == "StatelessWhile").unwrap();
    let inside = steps.iter().filter(|step| step["parent"] == host_loop);
    let mut runs = Vec::from_iter(inside.map(|step| step["runs"].as_f64().unwrap()));
    runs.dedup();
    assert_eq!(runs, [8.0, 7.0], "the condition, and then the body");

    let line = ["profile", CONTROL_FLOW, "--signature", "recurrent", "--seconds", "0", "--json"];
    let profile = tench(&[&line[..], &["--shape", "tokens=1x5"]].concat()).json();
    let steps = profile["steps"].as_array().unwrap();
    let is_inside = |step: &&Value| step["parent"].as_u64().is_some_and(|parent| parent > 0);
    let recurrent = |step: &Value| step["runs"] == 5.0 && step["flops"].as_f64() > Some(0.0);
    assert!(steps.iter().filter(is_inside).any(recurrent), "{profile:#}");
}

#[test]
fn the_table_can_keep_to_the_costliest() {
    let table = tench(&["profile", DIGITS, "--seconds", "0", "--top", "2"]).success().stdout;
    assert_eq!(table.split("\n\n").nth(1).unwrap().lines().count(), 1 + 2, "{table}");
}

#[test]
fn a_trace_that_cannot_be_written_is_an_error() {
    profile_mixed(&["--trace", "no/such/folder/trace.json"]).failure(&["no/such/folder"]);
}

#[test]
#[cfg(target_os = "linux")]
fn generated_code_has_names_for_perf_on_request() {
    let map_with = |setting: &str| {
        let mut command = crate::command(&["run", DIGITS, "--input", crate::SEVEN]);
        let command = command.env("TENCH_PERF_MAP", setting).env_remove("TENCH_ISA");
        let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        assert!(child.wait().unwrap().success());
        let path = format!("/tmp/perf-{}.map", child.id());
        std::fs::read_to_string(&path).inspect(|_| std::fs::remove_file(&path).unwrap()).ok()
    };
    assert_eq!(map_with(""), None);
    if tench::Isa::supported() == [tench::Isa::Portable] {
        return;
    }
    let map = map_with("1").unwrap();
    assert_has(&map, &[" tench::gemm_f32_"]);
    for line in map.lines() {
        let [start, size, _] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        assert!([start, size].iter().all(|hex| usize::from_str_radix(hex, 16).unwrap() > 0));
    }
}
