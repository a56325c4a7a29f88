use std::fs;
use std::path::Path;
use std::time::Duration;

use tench::{Code, Tensor};
use tench_formats::{Checkpoint, Update};
use tench_protocol::messages::State;
use tench_versions::{Choice, Registry, Settings, Source};

use crate::support::*;

fn cut(path: &Path, missing: usize) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() - missing]).unwrap();
}

#[test]
fn each_kind_of_damage_shows_in_the_status_and_leaves_the_old_version_serving() {
    type Damage = fn(&Path);
    let cases: [(Damage, Code, &str); 9] = [
        (
            |it| fs::remove_file(it.join("saved_model.pbtxt")).unwrap(),
            Code::NotFound,
            "no saved_model.pb",
        ),
        (
            |it| fs::write(it.join("saved_model.pb"), [8, 1, 18]).unwrap(),
            Code::OutOfRange,
            "truncated",
        ),
        (
            |it| fs::remove_dir_all(it.join("variables")).unwrap(),
            Code::NotFound,
            "checkpoint is missing",
        ),
        (|it| fs::remove_file(it.join(SHARD)).unwrap(), Code::NotFound, SHARD),
        (|it| cut(&it.join(SHARD), 1), Code::OutOfRange, "truncated"),
        (|it| fs::write(it.join(SHARD), [0; 16]).unwrap(), Code::DataLoss, "checksum"),
        (|it| cut(&it.join("variables/variables.index"), 9), Code::DataLoss, "variables.index"),
        (|it| write_model(it, "Frobnicate", 1.0, 4), Code::Unimplemented, "Frobnicate"),
        (|it| _ = write_warm_up(it, &[request("z")]), Code::InvalidArgument, "request 1"),
    ];
    let site = Site::with(&[1]);
    let registry = site.serve("");
    for (version, (damage, code, words)) in (2..).zip(cases) {
        site.add_with(version, damage);
        wait_for_failure(&registry, version, code, words);
        assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
        assert!(registry.is_ready());
    }
    assert_eq!(registry.counts().failed_loads, 9, "none is tried again for the next one's sake");
    site.add(20);
    wait_for_state(&registry, 1, State::End);
    assert_eq!(available(&registry), [20]);
}

#[test]
fn a_shard_that_ends_inside_an_unused_variable_is_incomplete() {
    let site = Site::with(&[]);
    site.add_with(1, |folder| {
        let value = || Tensor::new(&[4], &[1.0f32; 4]).unwrap().into();
        let saved = ["w", "z/momentum"].map(|key| Update { key, slice: None, value: value() });
        Checkpoint::create(&folder.join("variables/variables"), &saved).unwrap();
        cut(&folder.join(SHARD), 1);
    });
    wait_for_failure(&site.start("", settings()), 1, Code::OutOfRange, "31 bytes, but needs 32");
}

#[test]
fn a_slow_copy_goes_live_when_it_completes() {
    let site = Site::with(&[1]);
    let (registry, whole) = (site.serve(""), site.path("whole"));
    write_model(&whole, "Mul", 2.0, 4);
    fs::create_dir_all(site.version(2).join("variables")).unwrap();
    for file in ["saved_model.pbtxt", "variables/variables.index", SHARD] {
        let bytes = fs::read(whole.join(file)).unwrap();
        fs::write(site.version(2).join(file), &bytes[..bytes.len() / 2]).unwrap();
        poll(&registry, &site.config(""));
        assert!(status(&registry, 2).unwrap().1.is_some(), "{file}");
        assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
        fs::write(site.version(2).join(file), bytes).unwrap();
    }
    wait_for_state(&registry, 2, State::Available);
    assert_eq!(answer(&registry, Choice::Latest), Ok(2.0));
}

fn number_of(registry: &Registry<()>, word: &str) -> i64 {
    let servable = registry.resolve("m", Choice::Latest).unwrap();
    let lookup = servable.interface().model().signature("lookup").unwrap();
    let words = Tensor::from_strings(&[1], [word]).unwrap();
    lookup.call([("words", words)]).unwrap()[0].as_slice().unwrap()[0]
}

#[test]
fn a_version_waits_for_its_assets_and_is_mended_if_one_stalled() {
    let site = Site::with(&[]);
    copy_fixture("stateful", &site.version(1));
    let words = site.version(1).join("assets/words.txt");
    fs::remove_file(&words).unwrap();
    let registry = site.start("", settings());
    wait_for_failure(&registry, 1, Code::NotFound, "words.txt");

    fs::write(&words, "a\n").unwrap();
    wait_for_state(&registry, 1, State::Available);
    assert!(words.metadata().unwrap().modified().unwrap().elapsed().unwrap().as_millis() >= 1000);
    assert_eq!(number_of(&registry, "c"), -1);
    fs::write(&words, "a\nb\nc\n").unwrap();
    wait_for(|| number_of(&registry, "c") == 2);
}

#[test]
fn an_asset_that_only_calls_read_must_be_there_too() {
    let site = Site::with(&[]);
    site.add_with(1, |folder| {
        let path = folder.join("saved_model.pbtxt");
        let asset =
            "asset_file_def { tensor_info { name: 'asset:0' } filename: 'late.txt' } saver_def";
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("saver_def", asset)).unwrap();
    });
    wait_for_failure(&site.start("", settings()), 1, Code::NotFound, "late.txt: the asset is");
}

#[test]
fn mutable_tables_need_their_checkpoint() {
    let site = Site::with(&[]);
    copy_fixture("tables", &site.version(1));
    fs::remove_dir_all(site.version(1).join("variables")).unwrap();
    wait_for_failure(&site.start("", settings()), 1, Code::NotFound, "checkpoint is missing");
}

#[test]
fn the_newest_version_that_works_serves_from_the_start() {
    let site = Site::with(&[1, 2, 3]);
    cut(&site.version(3).join(SHARD), 1);
    fs::create_dir(site.version(4)).unwrap();
    let registry = site.serve("");
    assert_eq!(available(&registry), [2]);
    wait_for_failure(&registry, 3, Code::OutOfRange, "truncated");
    assert_eq!(status(&registry, 1), None);
    assert_eq!(
        available(&site.serve("model_version_policy { latest { num_versions: 2 } }")),
        [2, 1]
    );
}

#[test]
fn a_version_that_stays_broken_is_tried_only_as_often_as_the_flags_say() {
    let site = Site::with(&[1]);
    cut(&site.version(1).join(SHARD), 1);
    let load_retry_interval = Duration::from_millis(2);
    let registry =
        site.start("", Settings { max_load_retries: 3, load_retry_interval, ..settings() });
    wait_for(|| registry.counts().failed_loads == 4);
    (0..20).for_each(|_| poll(&registry, &site.config("")));
    assert_eq!(registry.counts().failed_loads, 4);
    assert_fails(registry.wait_until_loaded(), Code::OutOfRange, "model 'm': version 1: ");
    assert!(!registry.is_ready());
    poll(&registry, &site.config("model_version_policy { all {} }"));
    assert!(registry.counts().failed_loads > 4, "a new config gives it another chance");
}

#[test]
fn a_retry_gets_past_a_passing_failure_or_a_panic() {
    let (site, attempts) = (Site::with(&[1]), std::sync::Mutex::new(0..));
    let attach = move |_: &str, _, _: &_| {
        let attempt = attempts.lock().unwrap().next().unwrap();
        assert_ne!(attempt, 0, "a deliberate panic");
        if attempt == 1 { Err(tench::Error::new(Code::ResourceExhausted, "full")) } else { Ok(()) }
    };
    let settings =
        Settings { max_load_retries: 2, load_retry_interval: Duration::ZERO, ..settings() };
    let registry = Registry::start(Source::Config(site.config("")), settings, attach).unwrap();
    registry.wait_until_loaded().unwrap();
    assert_eq!(status(&registry, 1), Some((State::Available as i32, None)));
    assert_eq!(registry.counts().failed_loads, 2);
}

#[test]
fn damage_to_the_files_of_a_live_version_leaves_it_serving() {
    let site = Site::with(&[1]);
    let registry = site.serve("");
    cut(&site.version(1).join(SHARD), 1);
    poll(&registry, &site.config(""));
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
    let (state, error) = status(&registry, 1).unwrap();
    assert_eq!((state, error.unwrap().0), (State::Available as i32, Code::OutOfRange as i32));
}
