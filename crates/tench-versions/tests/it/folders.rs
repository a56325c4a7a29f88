use std::fs;
use std::path::Path;

use tench::Code;
use tench_protocol::messages::State;
use tench_versions::{Choice, Poll, Registry, Settings, Source};

use crate::support::*;

fn single(path: &Path) -> Registry<()> {
    start(Source::single("m", path, None).unwrap(), settings()).unwrap()
}

#[test]
fn a_model_that_is_in_no_numbered_folder_is_version_1() {
    let site = Site::with(&[5]);
    for path in [site.version(5), site.version(5).join("saved_model.pbtxt")] {
        let registry = single(&path);
        registry.wait_until_loaded().unwrap();
        assert_eq!(answer(&registry, Choice::Version(1)), Ok(5.0));
    }
}

#[test]
fn a_bare_graph_is_served_from_a_file_or_a_folder() {
    let site = Site::with(&[]);
    let graph =
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }";
    fs::write(site.path("frozen.pbtxt"), graph).unwrap();
    copy(&site.path("frozen.pbtxt"), &site.base().join("graph.pb"));
    for path in [site.base(), site.base().join("graph.pb")] {
        let registry = single(&path);
        registry.wait_until_loaded().unwrap();
        assert!(
            registry.resolve("m", Choice::Version(1)).unwrap().interface().model().is_bare_graph()
        );
    }
}

#[cfg(unix)]
#[test]
fn only_folders_that_are_named_by_a_number_are_versions() {
    use std::os::unix::fs::symlink;
    let site = Site::with(&[9]);
    for name in
        ["00000123", "temp-200", "200.tmp", "-3", "+300", "99999999999999999999", "../linked"]
    {
        write_model(&site.base().join(name), "Mul", 123.0, 4);
    }
    fs::write(site.version(500), "a stray file").unwrap();
    symlink(site.path("linked"), site.version(10)).unwrap();
    symlink(site.path("nowhere"), site.version(600)).unwrap();
    symlink(site.version(9), site.version(9).join("variables/circle")).unwrap();
    let registry = site.serve("model_version_policy { all {} }");
    assert_eq!(available(&registry), [123, 10, 9]);
    assert_eq!(registry.status("m", Choice::Latest).unwrap().model_version_status.len(), 3);
}

#[cfg(unix)]
#[test]
fn a_base_path_that_is_a_link_may_be_moved() {
    use std::os::unix::fs::symlink;
    let site = Site::with(&[1, 2]);
    symlink(site.version(1), site.path("current")).unwrap();
    let registry = single(&site.path("current"));
    registry.wait_until_loaded().unwrap();
    symlink(site.version(2), site.path("next")).unwrap();
    fs::rename(site.path("next"), site.path("current")).unwrap();
    wait_for(|| answer(&registry, Choice::Latest).unwrap() == 2.0);
}

#[test]
fn a_base_path_that_is_empty_or_missing_keeps_serving() {
    let site = Site::with(&[1]);
    let registry = site.serve("");
    fs::rename(site.base(), site.path("away")).unwrap();
    poll(&registry, &site.config(""));
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
    fs::create_dir(site.base()).unwrap();
    poll(&registry, &site.config(""));
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
    fs::rename(site.path("away"), site.base()).unwrap();
    poll(&registry, &site.config(""));
    assert_eq!((registry.counts().loads, registry.is_ready()), (1, true));
}

#[test]
fn a_server_may_start_before_its_first_version() {
    let site = Site::with(&[]);
    fs::remove_dir(site.base()).unwrap();
    let registry = site.start("", settings());
    assert_fails(registry.wait_until_loaded(), Code::NotFound, "no such file or folder");
    write_model(&site.base().join("export"), "Mul", 1.0, 4);
    poll(&registry, &site.config(""));
    assert_fails(registry.wait_until_loaded(), Code::Unavailable, "did you mean");
    assert!(!registry.is_ready());
    let latest = "Servable not found for request: Latest(m)";
    assert_fails(answer(&registry, Choice::Latest), Code::NotFound, latest);
    assert_fails(registry.status("m", Choice::Latest), Code::NotFound, "any versions of model m");
    assert_fails(registry.resolve("", Choice::Latest), Code::InvalidArgument, "no name");
    site.add(1);
    wait_for(|| registry.is_ready());
}

#[test]
fn a_period_of_zero_polls_once_and_a_negative_one_never() {
    let site = Site::with(&[1]);
    let polling = |seconds| Settings { poll: Poll::from_seconds(seconds), ..settings() };
    let [once, never, rarely] = [0, -1, i64::MAX].map(|seconds| site.start("", polling(seconds)));
    let often = site.serve("");
    once.wait_until_loaded().and(rarely.wait_until_loaded()).unwrap();
    site.add(2);
    wait_for_state(&often, 1, State::End);
    once.wait_until_loaded().unwrap();
    assert_eq!((available(&once), available(&rarely)), (vec![1], vec![1]));
    assert_fails(never.wait_until_loaded(), Code::Unavailable, "not polled");

    poll(&once, &site.config(""));
    assert_eq!(available(&once), [2], "a reload looks again");
}
