use std::fs;

use tench::{Code, Tensor};
use tench_versions::{Choice, Registry, Settings};

use crate::support::*;

fn calls_so_far(registry: &Registry<()>) -> u64 {
    registry.wait_until_loaded().unwrap();
    let servable = registry.resolve("m", Choice::Latest).unwrap();
    let signature = servable.interface().model().signature("serving_default").unwrap();
    signature.compile_stats().map_or(0, |stats| stats.executions)
}

#[test]
fn the_warm_up_requests_run_before_a_version_is_available() {
    let site = Site::with(&[1]);
    write_warm_up(&site.version(1), &vec![request("x"); 3]);
    assert_eq!(calls_so_far(&site.start("", settings())), 3);
    assert_eq!(calls_so_far(&site.start("", Settings { warm_up_iterations: 4, ..settings() })), 12);
    write_warm_up(&site.version(1), &[request("z")]);
    assert_eq!(calls_so_far(&site.start("", Settings { warms_up: false, ..settings() })), 0);
}

#[test]
fn a_warm_up_file_may_have_a_thousand_records() {
    let site = Site::with(&[1]);
    write_warm_up(&site.version(1), &vec![request("x"); 1000]);
    assert_eq!(calls_so_far(&site.start("", settings())), 1000);
    write_warm_up(&site.version(1), &vec![request("x"); 1001]);
    wait_for_failure(&site.start("", settings()), 1, Code::InvalidArgument, "more than 1000");
}

#[test]
fn a_damaged_warm_up_file_fails_the_version() {
    let site = Site::with(&[1]);
    let path = write_warm_up(&site.version(1), &[request("x"), request("x")]);
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    wait_for_failure(&site.start("", settings()), 1, Code::DataLoss, "record 2 is cut short");
}

#[test]
fn without_a_file_the_first_request_still_compiles_nothing() {
    let site = Site::with(&[1]);
    let servable = site.serve("").resolve("m", Choice::Latest).unwrap();
    let model = servable.interface().model();
    let compilations = model.compilations();
    for batch in [1, 5] {
        let x = Tensor::new(&[batch], &vec![1.0f32; batch]).unwrap();
        model.signature("serving_default").unwrap().call([("x", x)]).unwrap();
    }
    assert!(compilations > 0 && model.compilations() == compilations);
}

#[test]
fn made_up_inputs_never_reach_a_signature_that_changes_state() {
    for (fixture, harmless) in
        [("stateful", &["between_lookups", "lookup", "read", "scale"][..]), ("tables", &[])]
    {
        let site = Site::with(&[]);
        copy_fixture(fixture, &site.version(1));
        let servable = site.serve("").resolve("m", Choice::Latest).unwrap();
        let called =
            servable.interface().model().signatures().filter(|it| it.compile_stats().is_ok());
        let called = called.map(|it| it.name()).filter(|&name| name != "unsupported_branch");
        assert_eq!(Vec::from_iter(called), harmless);
    }
}
