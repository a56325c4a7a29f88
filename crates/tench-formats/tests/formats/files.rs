use std::fs;
use std::io::Write;
use std::path::Path;

use tench_formats::proto::{self, GraphDef, Message, MetaGraphDef, SavedModel};
use tench_formats::{AtomicFile, ModelFile, ModelProto, text, write_atomically};
use tench_tensor::{Code, Result};

use crate::assert_fails;

const GRAPH: &str = "\nnode { name: 'x' op: 'Placeholder' }";

fn binary_graph() -> Vec<u8> {
    text::parse::<GraphDef>(GRAPH.as_bytes()).unwrap().encode_to_vec()
}

fn saved_model() -> Vec<u8> {
    let graph_def = binary_graph().into();
    let meta_graphs = vec![MetaGraphDef { graph_def, ..Default::default() }];
    proto::encode(&SavedModel { saved_model_schema_version: 1, meta_graphs }).to_vec()
}

fn put(folder: &Path, name: &str, bytes: &[u8]) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn open(name: &str, bytes: &[u8]) -> Result<ModelFile> {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path(), name, bytes);
    ModelFile::open(&folder.path().join(name))
}

#[test]
fn content_decides_what_a_model_file_is() {
    let is_saved = |file: Result<ModelFile>| matches!(file.unwrap().proto, ModelProto::Saved(_));
    let text_model = format!("# Exported.\nmeta_graphs {{ graph_def {{ {GRAPH} }} }}").into_bytes();
    let cases =
        [(binary_graph(), false), (GRAPH.into(), false), (saved_model(), true), (text_model, true)];
    for (bytes, expected) in cases {
        for name in ["model.pb", "model.pbtxt", "misnamed.onnx"] {
            assert_eq!(is_saved(open(name, &bytes)), expected);
        }
        assert_eq!(is_saved(ModelFile::from_bytes(bytes.into())), expected);
    }
}

#[test]
fn other_files_are_named_with_what_to_do() {
    let model = saved_model();
    let cases: &[(&str, &[u8], Code, &str)] = &[
        ("m.pb", b"PK\x03\x04 model.weights.h5", Code::InvalidArgument, ".export(FOLDER)"),
        ("m.pb", b"PK\x03\x04 saved_model.pb", Code::InvalidArgument, "unpack"),
        ("m.pb", b"\x89HDF\r\n\x1a\n", Code::InvalidArgument, "HDF5"),
        ("m.pb", b"\x1c\0\0\0TFL3", Code::InvalidArgument, "TensorFlow Lite"),
        ("m.pb", b"\x08\x07\x12\x01p\x3a\x00", Code::InvalidArgument, "ONNX"),
        ("m.keras", b"?", Code::InvalidArgument, "Keras"),
        ("m.H5", b"", Code::InvalidArgument, "HDF5"),
        ("variables.index", b"\0\0", Code::InvalidArgument, "checkpoint"),
        ("m.pb", b"", Code::InvalidArgument, "m.pb: the file is empty"),
        ("m.pb", b"answer: 42", Code::InvalidArgument, "neither a SavedModel nor a GraphDef"),
        (
            "saved_model.pb",
            b"version https://git-lfs.github.com/spec/v1",
            Code::DataLoss,
            "git lfs",
        ),
        ("saved_model.pb", b"\xff\xfe\xfd", Code::OutOfRange, "saved_model.pb: truncated"),
        ("saved_model.pb", &model[..model.len() - 1], Code::OutOfRange, "truncated"),
        ("saved_model.pb", &[7; 99], Code::DataLoss, "corrupt"),
        ("saved_model.pb", &binary_graph(), Code::InvalidArgument, "bare GraphDef"),
    ];
    for &(name, bytes, code, phrase) in cases {
        assert_fails(open(name, bytes), code, phrase);
    }
}

#[test]
fn a_folder_of_versions_gives_the_newest_complete_one() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_fails(ModelFile::open(&folder.join("absent")), Code::NotFound, "absent");
    assert_fails(ModelFile::open(folder), Code::NotFound, "no saved_model.pb");
    put(folder, "model.keras", b"");
    assert_fails(ModelFile::open(folder), Code::NotFound, "model.keras is a Keras model");
    put(folder, "export/saved_model.pb", &saved_model());
    assert_fails(ModelFile::open(folder), Code::NotFound, "export?");

    for name in ["9/saved_model.pb", "0010/saved_model.pb", "11/still_copying"] {
        put(folder, name, &saved_model());
    }
    let file = ModelFile::open(folder).unwrap();
    assert_eq!(file.path, Some(folder.join("0010/saved_model.pb")));
    assert!(file.notice.unwrap().contains("version 10"));
    assert_eq!(ModelFile::open(&folder.join("9")).unwrap().notice, None);
}

#[test]
fn an_atomic_file_changes_nothing_until_it_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    write_atomically(&path, b"old").unwrap();
    for (commits, expected) in [(false, b"old"), (true, b"new")] {
        let mut file = AtomicFile::create(&path).unwrap();
        file.write_all(b"new").and_then(|()| file.flush()).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"old");
        if commits {
            file.commit().unwrap()
        } else {
            drop(file)
        }
        assert_eq!(fs::read(&path).unwrap(), expected);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
    assert_fails(write_atomically(&folder.path().join("no/out"), b""), Code::NotFound, "no/out");
}

#[cfg(unix)]
#[test]
fn an_atomic_write_goes_through_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let (link, target) = (folder.path().join("link"), folder.path().join("target"));
    fs::write(&target, b"old").unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    write_atomically(&link, b"new").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(target).unwrap(), b"new");
}
