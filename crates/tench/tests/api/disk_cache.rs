//! Two loads share nothing in memory, so a second one here is as good as a second process.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;
use tench::{Code, DiskCache, Isa, LoadOptions, Model, Tensor};

use crate::support::{assert_fails, call, fetch, fixture, floats, int, node_list, vector};

const SHARD: &str = "variables/variables.data-00000-of-00001";
const KINDS: [&str; 6] = ["call", "checkpoint", "outline", "program", "variables", "weights"];

/// A model that is large enough for every kind of entry, and an empty cache.
struct Setup(TempDir);

fn random(seed: u64, shape: [usize; 2]) -> Tensor {
    let mut random = fastrand::Rng::with_seed(seed);
    Tensor::new(&shape, &Vec::from_iter((0..shape[0] * shape[1]).map(|_| random.f32() - 0.5)))
        .unwrap()
}

fn uncached() -> LoadOptions {
    LoadOptions::new().threads(2).disk_cache(None)
}

fn save_layers(folder: &Path, seed: u64) {
    let model = uncached().load(fixture("layers")).unwrap();
    model.assign("table", random(seed, [256, 512])).unwrap();
    model.assign("kernel", random(seed + 1, [512, 512])).unwrap();
    model.save(folder).unwrap();
    // A shard that is younger than a tick of the clock is never taken to be unchanged.
    std::thread::sleep(Duration::from_millis(40));
}

fn embed(model: &Model, ids: &[i32]) -> Vec<f32> {
    floats(call(model, "embed", &[("ids", Tensor::new(&[ids.len()], ids).unwrap())]))
}

fn answer(model: &Model) -> Vec<f32> {
    embed(model, &[3, 255, 0])
}

fn overwrite(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    use std::os::unix::fs::PermissionsExt;
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

impl Setup {
    fn new() -> Setup {
        let setup = Setup(tempfile::tempdir().unwrap());
        save_layers(&setup.model(), 1);
        setup
    }

    fn model(&self) -> PathBuf {
        self.0.path().join("model")
    }

    fn cache(&self) -> DiskCache {
        DiskCache::new(self.0.path().join("cache"))
    }

    fn load(&self) -> Model {
        self.load_with(self.cache())
    }

    fn load_with(&self, cache: DiskCache) -> Model {
        uncached().disk_cache(cache).load(self.model()).unwrap()
    }

    fn expected(&self) -> Vec<f32> {
        answer(&uncached().load(self.model()).unwrap())
    }

    /// Each file's size and time of modification.
    fn files(&self) -> BTreeMap<PathBuf, (u64, SystemTime)> {
        let entries = fs::read_dir(self.0.path().join("cache")).into_iter().flatten().flatten();
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().unwrap();
            (entry.path(), (metadata.len(), metadata.modified().unwrap()))
        };
        entries.map(describe).collect()
    }

    fn kinds(&self) -> Vec<String> {
        let kind = |path: PathBuf| Some(path.file_name()?.to_str()?.split_once('-')?.0.to_owned());
        self.files().into_keys().filter_map(kind).collect()
    }
}

#[test]
fn a_second_start_generates_no_code_and_writes_nothing() {
    let setup = Setup::new();
    for isa in Isa::supported() {
        let load = |cache| uncached().isa(isa).disk_cache(cache).load(setup.model()).unwrap();
        let calls = |model: &Model| [answer(model), embed(model, &[7]), embed(model, &[1; 9])];
        let [plain, first] = [None, Some(setup.cache())].map(load);
        let expected = calls(&plain);
        assert_eq!(calls(&first), expected, "{isa}");
        assert_eq!(first.disk_cache_use().kernels_generated > 0, isa != Isa::Portable);

        let second = load(Some(setup.cache()));
        assert_eq!(calls(&second), expected, "{isa}");
        let used = second.disk_cache_use();
        assert_eq!((used.hits, used.writes, used.kernels_generated), (KINDS.len(), 0, 0), "{isa}");
        assert_eq!(second.compilations(), first.compilations());
        assert_eq!(second.variables(), plain.variables());
        let compiled = |model: &Model| model.signature("embed")?.compile_stats();
        assert_eq!(compiled(&second).unwrap().compilations, compiled(&plain).unwrap().compilations);
    }
}

#[test]
fn a_read_only_cache_never_changes() {
    let setup = Setup::new();
    let (read_only, expected) = (setup.cache().read_only(true), setup.expected());
    assert_eq!(answer(&setup.load_with(read_only.clone())), expected);
    assert!(!read_only.status().unwrap().folder.exists());

    answer(&setup.load());
    assert_eq!(setup.kinds(), KINDS);
    let before = setup.files();
    // The same content in other files, as in an image that was built elsewhere.
    save_layers(&setup.model(), 1);
    let model = setup.load_with(read_only.clone());
    assert_eq!(answer(&model), expected);
    assert_eq!(model.disk_cache_use().hits, KINDS.len() - 1);
    embed(&model, &[1; 9]);
    assert_fails(read_only.clear(), Code::FailedPrecondition, &["read-only"]);
    assert_eq!(setup.files(), before);
}

#[test]
fn each_damaged_or_missing_entry_is_made_again() {
    let setup = Setup::new();
    let expected = answer(&setup.load());
    let damages: [fn(&Path); 3] = [
        |path| overwrite(path, |bytes| bytes.truncate(bytes.len() / 2)),
        |path| {
            overwrite(path, |bytes| {
                bytes.iter_mut().rev().skip(8).step_by(1009).for_each(|b| *b ^= 0x40)
            })
        },
        |path| fs::remove_file(path).unwrap(),
    ];
    for (path, damage) in setup.files().keys().flat_map(|path| damages.map(|it| (path, it))) {
        damage(path);
        let model = setup.load();
        assert_eq!(answer(&model), expected, "{path:?}");
        assert!(model.disk_cache_use().writes > 0 && setup.kinds() == KINDS, "{path:?}");
    }
}

#[test]
fn damage_within_packed_weights_is_noticed() {
    let setup = Setup::new();
    let expected = answer(&setup.load());
    for path in setup.files().into_iter().filter(|(_, file)| file.0 > 1 << 20).map(|file| file.0) {
        overwrite(&path, |bytes| bytes[700_000..700_004].fill(0x7f));
    }
    let model = setup.load();
    assert_eq!((answer(&model), model.disk_cache_use().writes), (expected, 2));
}

#[test]
fn a_shard_that_is_damaged_later_is_still_data_loss() {
    let setup = Setup::new();
    answer(&setup.load());
    let shard = setup.model().join(SHARD);
    let modified = shard.metadata().unwrap().modified().unwrap();
    let load = || uncached().disk_cache(setup.cache()).load(setup.model());
    // The saved object graph comes first, and the variables after it.
    for at in [20, 900_000] {
        overwrite(&shard, |bytes| bytes[at] ^= 1);
        fs::File::open(&shard).unwrap().set_modified(modified).unwrap();
        assert_fails(load(), Code::DataLoss, &["checksum"]);
        overwrite(&shard, |bytes| bytes[at] ^= 1);
    }
    overwrite(&shard, |bytes| bytes.truncate(900_000));
    assert_fails(load(), Code::OutOfRange, &["truncated"]);
    assert_eq!(setup.kinds(), KINDS);
}

#[test]
fn other_weights_in_the_same_place_give_other_answers() {
    let setup = Setup::new();
    let before = answer(&setup.load());
    save_layers(&setup.model(), 5);
    assert_ne!(setup.expected(), before);
    assert_eq!([(); 2].map(|()| answer(&setup.load())), [(); 2].map(|()| setup.expected()));
    assert_eq!(setup.kinds().iter().filter(|kind| *kind == "program").count(), 1);
}

#[test]
fn a_running_model_needs_neither_its_folder_nor_the_cache() {
    let setup = Setup::new();
    let (expected, first) = (setup.expected(), setup.load());
    answer(&first);
    let (called, uncalled) = (setup.load(), setup.load());
    answer(&called);
    for file in [SHARD, "saved_model.pb"] {
        overwrite(&setup.model().join(file), |bytes| bytes.truncate(10));
    }
    assert!(setup.cache().clear().unwrap() > 2 << 20);
    for model in [first, called, uncalled] {
        assert_eq!(answer(&model), expected);
        assert_eq!(floats(model.variable("kernel")), floats(Ok(random(2, [512, 512]))));
        assert_eq!(floats(call(&model, "halve", &[])).len(), 1);
    }
}

#[test]
fn mapped_variables_are_written_assigned_and_saved() {
    let setup = Setup::new();
    let expected = answer(&setup.load());
    let model = setup.load();
    answer(&model);
    for steps in 1..3 {
        call(&model, "halve", &[]).unwrap();
        let halved = expected.iter().map(|value| value / (1 << steps) as f32);
        assert_eq!(answer(&model), Vec::from_iter(halved));
    }
    assert_eq!(setup.kinds(), KINDS, "values that were assigned get no entry");

    model.assign("kernel", random(9, [512, 4])).unwrap();
    let (narrow, copy) = (answer(&model), setup.0.path().join("copy"));
    model.save(&copy).unwrap();
    assert_eq!((narrow.len(), answer(&uncached().load(&copy).unwrap())), (12, narrow.clone()));
    assert_eq!(answer(&setup.load()), expected);
}

#[test]
fn a_cached_call_fails_as_any_other() {
    let setup = Setup::new();
    answer(&setup.load());
    let errors = |model: Model| {
        let inputs = [Tensor::new(&[3], &[0, 256, 0]).unwrap(), vector(&[1.0])];
        inputs.map(|ids| call(&model, "embed", &[("ids", ids)]).unwrap_err().to_string())
    };
    assert_eq!(errors(setup.load()), errors(uncached().load(setup.model()).unwrap()));
}

#[test]
fn a_small_limit_holds_and_only_costs_speed() {
    let setup = Setup::new();
    let expected = setup.expected();
    for limit in [0, 1_000, 1_200_000, 2_000_000] {
        let cache = setup.cache().limit(limit);
        let models = [(); 2].map(|()| {
            let model = setup.load_with(cache.clone());
            assert_eq!(answer(&model), expected);
            assert!(cache.status().unwrap().bytes <= limit);
            model
        });
        assert!(limit < 1_000_000 || models[1].disk_cache_use().writes == 0, "{limit}");
        cache.clear().unwrap();
    }
}

#[test]
fn loads_that_race_all_answer_and_leave_one_set_of_entries() {
    let setup = Setup::new();
    let expected = setup.expected();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| assert_eq!(answer(&setup.load()), expected))));
    });
    assert_eq!(setup.kinds(), KINDS);
}

/// `y` is `first`, plus 1 enough times to be worth an entry.
fn long_graph(setup: &Setup, first: &str) -> Model {
    let mut lines = format!("x = feed f32\naxis = feed i32\none = f32[] 1\n{first}\n");
    lines.extend((0..30).map(|at| format!("v{} = AddV2 v{at} one\n", at + 1)));
    let text = node_list(&format!("{lines}y = Identity v30"));
    uncached().disk_cache(setup.cache()).load_bytes(text.as_bytes()).unwrap()
}

#[test]
fn each_compiled_signature_is_one_file() {
    let setup = Setup(tempfile::tempdir().unwrap());
    let files_after = |model: &Model, feeds: &[(&str, Tensor)]| {
        fetch(model, "y", feeds).unwrap();
        setup.files().len()
    };
    let pinned = long_graph(
        &setup,
        "zero = i32[1] 0\nlength = Shape x\nv0 = StridedSlice x zero length length",
    );
    let inputs: [&[f32]; 3] = [&[1.0, 2.0], &[3.0, 4.0], &[1.0, 2.0, 3.0]];
    assert_eq!(inputs.map(|x| files_after(&pinned, &[("x", vector(x))])), [1, 1, 2]);

    let summed = long_graph(&setup, "v0 = Sum x axis");
    let feeds = |axis| [("x", random(0, [2, 3])), ("axis", int(axis))];
    assert_eq!([0, 1, 0].map(|axis| files_after(&summed, &feeds(axis))), [3, 4, 4]);

    let symbolic = long_graph(&setup, "v0 = Neg x");
    assert_eq!(inputs.map(|x| files_after(&symbolic, &[("x", vector(x))])), [5, 5, 5]);
    fetch(&symbolic, "v1", &[("x", vector(&[1.0]))]).unwrap();
    assert_eq!(setup.files().len(), 5, "a tiny program needs no entry");
}

#[test]
fn a_frozen_graph_s_weights_are_known_by_their_content() {
    let setup = Setup(tempfile::tempdir().unwrap());
    let run = |last: f32| {
        let text = node_list(&format!("x = feed f32\nw = f32[512,512] 0 {last}\ny = MatMul x w"));
        let model = uncached().disk_cache(setup.cache()).load_bytes(text.as_bytes()).unwrap();
        let y =
            floats(fetch(&model, "y", &[("x", Tensor::new(&[1, 512], &[1.0f32; 512]).unwrap())]));
        (y[1], model.disk_cache_use().hits)
    };
    assert_eq!([1.0, 2.0, 1.0].map(run), [(512.0, 0), (1024.0, 0), (512.0, 1)]);
}
