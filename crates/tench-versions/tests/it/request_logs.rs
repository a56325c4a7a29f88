use std::fs;
use std::path::Path;

use tench_formats::RecordReader;
use tench_protocol::messages::State;
use tench_versions::{Choice, Registry, Settings, Source};

use crate::support::*;

fn logging(prefix: &Path, rate: f64) -> String {
    format!(
        "logging_config {{ log_collector_config {{ filename_prefix: '{}' }}
           sampling_config {{ sampling_rate: {rate} }} }}",
        prefix.display()
    )
}

/// Gives whether it was sampled.
fn log(registry: &Registry<()>, record: &[u8]) -> bool {
    let sample = registry.available()[0].sample();
    sample.map(|sample| sample.write(record.to_vec())).is_some()
}

/// Each file's name and records.
fn files(folder: &Path) -> Vec<(String, Vec<Vec<u8>>)> {
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| {
        let entry = entry.unwrap();
        let records = RecordReader::open(&entry.path()).unwrap().map(|it| it.unwrap().to_vec());
        (entry.file_name().into_string().unwrap(), records.collect())
    }));
    files.sort();
    files
}

#[test]
fn each_version_has_files_that_can_be_read_while_the_server_runs() {
    let site = Site::with(&[1]);
    let registry = site.serve(&logging(&site.path("logs/requests"), 1.0));
    assert!(log(&registry, b"a") && log(&registry, b"b"));
    site.add(2);
    wait_for_state(&registry, 1, State::End);
    assert!(log(&registry, b"c"));
    wait_for(|| registry.counts().logged_requests == 3);
    let expected = [
        ("requests-m-1-000001.tfrecord".to_owned(), vec![b"a".to_vec(), b"b".to_vec()]),
        ("requests-m-2-000001.tfrecord".to_owned(), vec![b"c".to_vec()]),
    ];
    assert_eq!(files(&site.path("logs")), expected);
}

#[test]
fn files_rotate_by_size_and_a_restart_overwrites_none() {
    let site = Site::with(&[1]);
    for run in [0..5, 5..6] {
        let source = Source::single("../a b", &site.base(), Some((&site.path("logs/"), 1.0)));
        let settings = Settings { request_log_file_bytes: 2 * (100 + 16), ..settings() };
        let registry = start(source.unwrap(), settings).unwrap();
        registry.wait_until_loaded().unwrap();
        run.for_each(|number| assert!(log(&registry, &[number; 100])));
    }
    let files = files(&site.path("logs"));
    let numbers = files.iter().map(|(_, records)| Vec::from_iter(records.iter().map(|it| it[0])));
    assert_eq!(Vec::from_iter(numbers), [&[0, 1][..], &[2, 3], &[4], &[5]]);
    assert_eq!(files[3].0, ".._a_b-1-000004.tfrecord");
}

#[test]
fn a_reload_changes_the_rate_of_a_version_that_is_serving() {
    let site = Site::with(&[1]);
    let (registry, prefix) = (site.serve(""), site.path("logs/r"));
    let sampled = || (0..2000).filter(|_| log(&registry, b"a")).count();
    fastrand::seed(1);
    assert_eq!(sampled(), 0);
    registry.reload(&site.config(&logging(&prefix, 0.25))).unwrap();
    let count = sampled();
    assert!((400..600).contains(&count), "{count}");
    registry.reload(&site.config(&logging(&prefix, 0.0))).unwrap();
    assert_eq!((sampled(), registry.counts().loads), (0, 1));
    registry.stop();
    assert_eq!(files(&site.path("logs"))[0].1.len(), count);
}

#[test]
fn a_log_that_cannot_be_written_drops_records_until_it_can() {
    let site = Site::with(&[1]);
    fs::write(site.path("logs"), "in the way").unwrap();
    let registry = site.serve(&logging(&site.path("logs/r"), 1.0));
    assert!(log(&registry, b"lost"));
    wait_for(|| registry.counts().dropped_request_logs == 1);
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
    fs::remove_file(site.path("logs")).unwrap();
    wait_for(|| log(&registry, b"kept") && registry.counts().logged_requests > 0);
    registry.stop();
    assert_eq!(files(&site.path("logs"))[0].1[0], b"kept");
}

#[test]
fn a_file_that_is_moved_away_is_followed_by_a_new_one() {
    let site = Site::with(&[1]);
    let registry = site.serve(&logging(&site.path("logs/r"), 1.0));
    log(&registry, b"a");
    wait_for(|| registry.counts().logged_requests == 1);
    fs::rename(site.path("logs"), site.path("archive")).unwrap();
    log(&registry, b"b");
    registry.stop();
    assert_eq!(files(&site.path("archive"))[0].1, [b"a"]);
    assert_eq!(files(&site.path("logs"))[0].1, [b"b"]);
}
