use crate::{DIGITS, Outcome, SEVEN, Scratch, assert_has, root, tench};

const SHARD: &str = "variables/variables.data-00000-of-00001";

fn original(name: &str) -> Vec<u8> {
    std::fs::read(root().join(DIGITS).join(name)).unwrap()
}

fn copy_example(scratch: &Scratch, folder: &str) -> String {
    for name in ["saved_model.pb", "variables/variables.index", SHARD] {
        scratch.write(&format!("{folder}/{name}"), original(name));
    }
    scratch.path(folder)
}

fn run(model: &str) -> Outcome {
    tench(&["run", model, "--input", SEVEN])
}

#[test]
fn the_newest_version_is_loaded_and_named() {
    let scratch = Scratch::new();
    scratch.write("versions/9/saved_model.pb", "not a model");
    copy_example(&scratch, "versions/10");
    assert_has(&run(&scratch.path("versions")).success().stderr, &["note: ", "version 10"]);
}

#[test]
fn other_formats_are_recognised() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    let cases: &[(&str, &[u8], &str)] = &[
        ("m.keras", b"PK\x03\x04\x14\0config.json\0model.weights.h5", "export"),
        ("m.h5", b"\x89HDF\r\n\x1a\n", "export"),
        ("m.tflite", b"\x1c\0\0\0TFL3", "Lite"),
        ("m.onnx", b"\x08\x07\x12\x07pytorch", "ONNX"),
        ("m.pb", pointer, "git lfs"),
    ];
    let scratch = Scratch::new();
    for &(name, contents, advice) in cases {
        run(&scratch.write(name, contents)).failure(&[name, advice]);
    }
}

#[test]
fn a_missing_model_or_tag_is_not_found() {
    run("no/such/model").failure(&["NOT_FOUND", "no/such/model"]);
    tench(&["run", DIGITS, "--tags", "train"]).failure(&["NOT_FOUND", "train", "serve"]);
}

#[test]
fn a_damaged_file_is_named_with_tensorflows_code() {
    let flipped: Vec<u8> = original(SHARD).iter().map(|byte| byte ^ 1).collect();
    let cases: &[(&str, Option<&[u8]>, &str)] = &[
        (SHARD, None, "NOT_FOUND"),
        (SHARD, Some(&flipped), "DATA_LOSS"),
        (SHARD, Some(&[0, 0]), "OUT_OF_RANGE"),
        ("variables/variables.index", Some(&[0; 100]), "DATA_LOSS"),
        ("saved_model.pb", Some(b"\xff\xff\xff"), "OUT_OF_RANGE"),
    ];
    for &(name, contents, code) in cases {
        let scratch = Scratch::new();
        let model = copy_example(&scratch, "model");
        let file = format!("{model}/{name}");
        contents
            .map_or_else(|| std::fs::remove_file(&file), |bytes| std::fs::write(&file, bytes))
            .unwrap();
        run(&model).failure(&[code, name]);
    }
}
