//! Ops that touch files, and where they may.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tench::{Code, LoadOptions, Model, Result, Tensor};

use crate::support::{assert_fails, fetch, fixture, floats, node_list, vector, words};

const GRAPH: &str = "
    path = feed string
    text = string[] 'hello'
    read = ReadFile path
    write = WriteFile path text
    written = Identity text ^write
    matching = MatchingFiles path
    table = HashTableV2 key_dtype=DT_STRING value_dtype=DT_INT64
    fill = InitializeTableFromTextFileV2 table path key_index=-2 value_index=-1
    filled = LookupTableSizeV2 table ^fill
    names = feed string
    slices = feed string
    x = feed f32
    save = SaveV2 path names slices x
    saved = Identity x ^save
    restored = RestoreV2 path names slices dtypes=DT_FLOAT
    sources = feed string
    merge = MergeV2Checkpoints sources path
    merged = Identity text ^merge
    one = i32[] 1
    three = i32[] 3
    shard = ShardedFilename path one three
    shards = ShardedFilespec path three";

/// A folder with `model/saved_model.pbtxt`, `model/own.txt` and `outside/secret.txt`.
struct Site(TempDir);

impl Site {
    fn new() -> Site {
        let site = Site(tempfile::tempdir().unwrap());
        let print = format!("output_stream='file://{}'", site.path("outside/log").display());
        let more = format!("print = PrintV2 text {print}\n printed = Identity text ^print");
        let nodes = node_list(&format!("{GRAPH}\n{more}"));
        site.put("model/saved_model.pbtxt", &format!("meta_graphs {{ graph_def {{ {nodes} }} }}"));
        site.put("model/own.txt", "own");
        site.put("outside/secret.txt", "secret");
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn put(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn load(&self, allowed: &[&str]) -> Model {
        let allowed = allowed.iter().map(|name| self.path(name));
        allowed.fold(LoadOptions::new(), LoadOptions::allow_path).load(self.path("model")).unwrap()
    }

    fn run(&self, model: &Model, name: &str, path: &str) -> Result<Tensor> {
        self.run_on(model, name, path, "", &[1.0, 2.0])
    }

    fn run_on(&self, model: &Model, op: &str, path: &str, part: &str, x: &[f32]) -> Result<Tensor> {
        let feeds = [
            ("path", text(&self.path(path))),
            ("names", words(&["v"])),
            ("slices", words(&[part])),
            ("x", vector(x)),
        ];
        fetch(model, op, &feeds)
    }

    fn listing(&self, names: &[&str]) -> Tensor {
        let paths = names.iter().map(|name| self.path(name).to_str().unwrap().to_owned());
        Tensor::from_strings(&[names.len()], Vec::from_iter(paths)).unwrap()
    }
}

fn text(text: &(impl AsRef<Path> + ?Sized)) -> Tensor {
    Tensor::from_strings(&[], [text.as_ref().to_str().unwrap()]).unwrap()
}

#[track_caller]
fn assert_refused(outcome: Result<impl std::fmt::Debug>) {
    assert_fails(outcome, Code::PermissionDenied, &["--allow-path", "allow_paths", "allow_path"]);
}

#[test]
fn file_ops_work_inside_the_models_folder() {
    let site = Site::new();
    let model = site.load(&[]);
    assert_eq!(site.run(&model, "read", "model/own.txt"), Ok(text("own")));
    assert_eq!(site.run(&model, "read", "outside/../model/own.txt"), Ok(text("own")));
    assert_eq!(site.run(&model, "filled", "model/own.txt"), Ok(Tensor::scalar(1i64)));
    site.run(&model, "written", "model/new/file").unwrap();
    assert_eq!(fs::read(site.path("model/new/file")).unwrap(), b"hello");
    assert_fails(site.run(&model, "read", "model/absent"), Code::NotFound, &["absent"]);
    assert_fails(site.run(&model, "written", "model/new"), Code::FailedPrecondition, &["new"]);
    let remote = fetch(&model, "read", &[("path", text("gs://bucket/file"))]);
    assert_fails(remote, Code::Unimplemented, &["gs://"]);
}

#[test]
fn no_file_op_gets_out_by_any_road() {
    let site = Site::new();
    symlink(site.path("outside"), site.path("model/door")).unwrap();
    symlink(site.path("outside/secret.txt"), site.path("model/link")).unwrap();
    symlink(site.path("outside/new"), site.path("model/dangling")).unwrap();
    site.put("model/.git/config", "private");
    site.put("model_twin/secret.txt", "secret");
    let model = site.load(&[]);
    let roads = ["outside/secret.txt", "outside/absent", "model/../outside/secret.txt"];
    let longer = ["model/door/secret.txt", "model/door/new", "model/absent/../../outside/new"];
    for path in roads.iter().chain(&longer).chain(&["model/.git/config", "model_twin/secret.txt"]) {
        for op in ["read", "written", "matching", "filled", "saved", "restored"] {
            assert_refused(site.run(&model, op, path));
        }
    }
    for op in ["read", "written", "matching", "filled"] {
        assert_refused(site.run(&model, op, "model/link"));
        assert_refused(site.run(&model, op, "model/dangling"));
    }
    assert_refused(site.run(&model, "matching", "outside/*"));
    assert_refused(fetch(&model, "printed", &[]));
    assert_eq!(site.run(&model, "matching", "model/*/*"), Ok(words(&[])));
    assert_eq!(fs::read_dir(site.path("outside")).unwrap().count(), 1);
    assert_eq!(fs::read(site.path("outside/secret.txt")).unwrap(), b"secret");
}

#[test]
fn a_checkpoints_files_are_checked_one_by_one() {
    let site = Site::new();
    site.run(&site.load(&["outside"]), "saved", "outside/c").unwrap();
    let model = site.load(&[]);
    fs::copy(site.path("outside/c.index"), site.path("model/c.index")).unwrap();
    let shard = "c.data-00000-of-00001";
    symlink(site.path("outside").join(shard), site.path("model").join(shard)).unwrap();
    assert_refused(site.run(&model, "restored", "model/c"));
    assert_refused(site.run(&model, "saved", "model/c"));
    let feeds = [("sources", site.listing(&["outside/c"])), ("path", text(&site.path("model/d")))];
    assert_refused(fetch(&model, "merged", &feeds));
}

#[test]
fn the_caller_may_allow_a_file_or_a_folder() {
    let site = Site::new();
    let model = site.load(&["outside/secret.txt", "later/deep"]);
    assert_eq!(site.run(&model, "read", "outside/secret.txt"), Ok(text("secret")));
    assert_refused(site.run(&model, "written", "outside/other"));
    site.run(&model, "written", "later/deep/file").unwrap();

    let model = site.load(&["outside"]);
    (0..2).for_each(|_| _ = fetch(&model, "printed", &[]).unwrap());
    assert_eq!(fs::read(site.path("outside/log")).unwrap(), b"hello\nhello\n");
}

#[test]
fn a_bare_graph_has_no_folder() {
    let site = Site::new();
    site.put("model/graph.pbtxt", &node_list(GRAPH));
    let model = Model::load(site.path("model/graph.pbtxt")).unwrap();
    assert_refused(site.run(&model, "read", "model/own.txt"));
}

#[test]
fn an_asset_may_be_a_link_only_within_a_hub_cache() {
    let site = Site::new();
    for folder in ["blobs", "snapshot/assets"] {
        fs::create_dir_all(site.path(folder)).unwrap();
    }
    let asset = site.path("snapshot/assets/words.txt");
    for (file, blob) in [("saved_model.pb", "blobs/1"), ("assets/words.txt", "blobs/2")] {
        fs::copy(fixture("stateful").join(file), site.path(blob)).unwrap();
        symlink(site.path(blob), site.path("snapshot").join(file)).unwrap();
    }
    Model::load(site.path("snapshot")).unwrap();
    fs::remove_file(&asset).unwrap();
    symlink(site.path("outside/secret.txt"), &asset).unwrap();
    assert_refused(Model::load(site.path("snapshot")));
    LoadOptions::new().allow_path(site.path("outside")).load(site.path("snapshot")).unwrap();
}

#[test]
fn patterns_match_as_in_tensorflow() {
    let site = Site::new();
    [".h.txt", "a.txt", "b.txt", "s/c.txt"].iter().for_each(|it| site.put(&format!("d/{it}"), ""));
    let model = site.load(&["d"]);
    let cases: [(&str, &[&str]); 8] = [
        ("d/*", &["d/.h.txt", "d/a.txt", "d/b.txt", "d/s"]),
        ("d/*/*.txt", &["d/s/c.txt"]),
        ("d/**/c.txt", &["d/s/c.txt"]),
        ("d/[a-b].t?t", &["d/a.txt", "d/b.txt"]),
        ("d/[!a].txt", &["d/b.txt"]),
        ("d/s/../a*", &["d/s/../a.txt"]),
        ("d/a.txt", &["d/a.txt"]),
        ("d/none/*", &[]),
    ];
    for (pattern, expected) in cases {
        assert_eq!(site.run(&model, "matching", pattern), Ok(site.listing(expected)), "{pattern}");
    }
    let name = |op| fetch(&model, op, &[("path", text("a"))]).unwrap();
    assert_eq!([name("shard"), name("shards")], ["a-00001-of-00003", "a-?????-of-00003"].map(text));
}

#[test]
fn slices_are_saved_merged_and_restored() {
    let site = Site::new();
    let model = site.load(&[]);
    site.run_on(&model, "saved", "model/temp/0", "3 0,2", &[1.0, 2.0]).unwrap();
    site.run_on(&model, "saved", "model/temp/1", "3 2,1", &[3.0]).unwrap();
    let merge = |sources: &[&str]| {
        let feeds = [("sources", site.listing(sources)), ("path", text(&site.path("model/all")))];
        fetch(&model, "merged", &feeds)
    };
    assert_fails(merge(&["model/temp/0"; 2]), Code::InvalidArgument, &["saved twice"]);
    assert_fails(merge(&["model/temp/9"]), Code::InvalidArgument, &["9.index"]);
    merge(&["model/temp/0", "model/temp/1"]).unwrap();
    assert!(!site.path("model/temp").exists());
    assert_eq!(floats(site.run(&model, "restored", "model/all")), [1.0, 2.0, 3.0]);
    assert_eq!(floats(site.run_on(&model, "restored", "model/all", "3 1,2", &[])), [2.0, 3.0]);

    merge(&["model/all"]).unwrap();
    assert_eq!(floats(site.run(&model, "restored", "model/all")), [1.0, 2.0, 3.0]);
    assert_fails(site.run(&model, "restored", "model/none"), Code::NotFound, &["none.index"]);
    let unfit = site.run_on(&model, "saved", "model/c", "3 0,2", &[1.0]);
    assert_fails(unfit, Code::InvalidArgument, &["[1]", "[2]"]);
}

#[test]
fn python_code_is_refused_by_name() {
    for op in ["PyFunc", "PyFuncStateless", "EagerPyFunc"] {
        let graph = node_list(&format!("x = f32[] 1\n y = {op} x token='pyfunc_0' Tout=DT_FLOAT"));
        let model = Model::from_bytes(graph.as_bytes()).unwrap();
        assert_fails(fetch(&model, "y", &[]), Code::Unimplemented, &[op, "'y'", "Python"]);
    }
}
