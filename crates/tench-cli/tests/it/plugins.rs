use std::fs;
use std::process::Command;

use crate::{Outcome, Scratch, assert_has, root, target, tench};

const MODEL: &str = "examples/plugin/model";
const EXAMPLE: &str = "examples/plugin/ops.c";

fn compile(scratch: &Scratch, source: &str, name: &str, flags: &[&str]) -> String {
    let (library, mut cc) = (scratch.path(name), Command::new(target::c_compiler()));
    cc.args(["-shared", "-fPIC", "-Icrates/tench-capi/include", "-o", &library, source]);
    assert!(cc.args(flags).current_dir(root()).status().unwrap().success());
    library
}

fn run(model: &str, flags: &[&str]) -> Outcome {
    tench(&[&["run", model, "--input", "x=[[1, -3], [-2, 4]]"], flags].concat())
}

/// Elements above 0 meet the variable as it was, and the others meet half of it.
#[track_caller]
fn assert_right(outcome: Outcome) {
    assert_has(&outcome.success().stdout, &["16.0  -16.0", "-4.0   80.0"]);
}

#[test]
fn a_model_is_compiled_around_a_plugins_ops() {
    let scratch = Scratch::new();
    let plugin = compile(&scratch, EXAMPLE, "ops.so", &[]);
    assert_right(run(MODEL, &["--plugin", &plugin]));
    assert_right(run(MODEL, &["--plugin", &plugin, "--plugin", &plugin, "--compile", "lazy"]));
    let explained = tench(&["--plugin", &plugin, "explain", MODEL]).success().stdout;
    assert_has(&explained, &["2 clusters, 2 host steps", "it is a custom kernel"]);
    let pasted = ["run", "--dir", MODEL, "--input_exprs", "x=[[1, 1]]", "--plugin", &plugin];
    assert_has(&tench(&pasted).success().stdout, &["16", "32"]);
}

#[test]
fn a_plugin_may_name_a_tensorflow_that_is_not_there() {
    let scratch = Scratch::new();
    let source = scratch.write("tensorflow.c", "void TF_NewKernelBuilder(void) {}");
    let versions = scratch.write("versions.lds", "tensorflow { global: TF_*; };");
    let flags = format!("-Wl,-soname,libtensorflow_framework.so.2,--version-script,{versions}");
    let tensorflow = compile(&scratch, &source, "tensorflow.so", &[&flags]);
    let plugin = compile(&scratch, EXAMPLE, "ops.so", &[&tensorflow]);
    fs::remove_file(tensorflow).unwrap();
    assert_right(run(MODEL, &["--plugin", &plugin]));
}

#[test]
fn a_plugin_finds_every_function_of_its_headers() {
    let headers =
        "kernels kernels_experimental ops tf_buffer tf_datatype tf_status tf_tensor tf_tstring";
    let (mut source, mut names) = (String::new(), Vec::new());
    for header in headers.split(' ').map(|name| format!("tensorflow/c/{name}.h")) {
        let text = fs::read_to_string(root().join("crates/tench-capi/include").join(&header));
        let is_break = |letter: char| !letter.is_alphanumeric() && !"_(".contains(letter);
        let words = Vec::from_iter(text.unwrap().split(is_break).map(str::to_owned));
        names.extend(words.iter().filter_map(|word| Some(word.split_once('(')?.0.to_owned())));
        source += &format!("#include \"{header}\"\n");
    }
    names.retain(|name| name.starts_with("TF_") && name.contains(char::is_lowercase));
    names.retain(|name| name != "TF_InitKernel");
    assert!(names.len() > 130, "{names:?}");
    source += &format!("void* functions[] = {{{}}};", names.join(", "));
    let scratch = Scratch::new();
    let plugin = compile(&scratch, &scratch.write("all.c", source), "all.so", &[EXAMPLE]);
    assert_right(run(MODEL, &["--plugin", &plugin]));
}

#[test]
fn the_disk_cache_follows_the_plugins() {
    let scratch = Scratch::new();
    for name in
        ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
    {
        let mut bytes = fs::read(root().join(MODEL).join(name)).unwrap();
        if name.ends_with(".pb") {
            // An unknown field of 32 KiB, since the outline of a small model is not kept.
            bytes.extend([0x7a, 0x80, 0x80, 0x02].iter().chain(&[0; 32 << 10]));
        }
        scratch.write(&format!("model/{name}"), bytes);
    }
    let (model, cache) = (scratch.path("model"), scratch.path("cache"));
    let plugin = compile(&scratch, EXAMPLE, "ops.so", &[]);
    for _ in 0..2 {
        run(&model, &["--cache-dir", &cache]).failure(&[
            "UNIMPLEMENTED",
            "SplitAt",
            "Halve",
            "plugin",
        ]);
        assert_right(run(&model, &["--cache-dir", &cache, "--plugin", &plugin]));
    }
    // A kernel's results are never kept, so a rebuilt plugin is heard.
    let source = fs::read_to_string(root().join(EXAMPLE)).unwrap().replace("/= 2", "/= 4");
    compile(&scratch, &scratch.write("quarter.c", source), "ops.so", &[]);
    let rebuilt = run(&model, &["--cache-dir", &cache, "--plugin", &plugin]).success();
    assert_has(&rebuilt.stdout, &["-8.0", "-2.0"]);
}

#[test]
fn a_plugin_that_cannot_serve_says_why() {
    let scratch = Scratch::new();
    let refused = |source: &str, parts: &[&str]| {
        let source = scratch.write("bad.c", format!("#include \"tensorflow/c/ops.h\"\n{source}"));
        run(MODEL, &["--plugin", &compile(&scratch, &source, "bad.so", &[])]).failure(parts);
    };
    refused("int x;", &["bad.so", "registered nothing"]);
    refused("void _ZN10tensorflow2OpEv(void); void f(void) { _ZN10tensorflow2OpEv(); }", &["C++"]);
    let bad_spec = r#"void TF_InitKernel(void) {
        TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder("Bad");
        TF_OpDefinitionBuilderAddInput(op, "x float");
        TF_RegisterOpDefinition(op, NULL);
    }"#;
    refused(bad_spec, &["INVALID_ARGUMENT", "bad.so", "x float"]);
    run(MODEL, &["--plugin", "absent.so"]).failure(&["NOT_FOUND", "absent.so"]);
    run(MODEL, &["--plugin", EXAMPLE]).failure(&["ops.c", "ELF"]);
}
