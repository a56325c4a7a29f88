use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;

use tench::{Code, DiskCache};
use tench_protocol::messages::State;
use tench_versions::{Choice, Registry, Settings, Source};

use crate::support::*;

#[test]
fn no_request_fails_or_goes_back_while_versions_are_swapped() {
    let (site, is_over) = (Site::with(&[1]), AtomicBool::new(false));
    let registry = site.serve("");
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut newest = 1;
            while !is_over.load(Relaxed) {
                let servable = registry.resolve("m", Choice::Latest).unwrap();
                assert!(servable.version() >= newest && registry.is_ready());
                newest = servable.version();
                assert_eq!(factor(&servable), newest as f32);
            }
        });
        scope
            .spawn(|| {
                for version in 2..=20 {
                    site.add(version);
                    wait_for_state(&registry, version - 1, State::End);
                }
            })
            .join()
            .inspect_err(|_| is_over.store(true, Relaxed))
            .unwrap();
        is_over.store(true, Relaxed);
    });
    assert_eq!(available(&registry), [20]);
    assert_eq!((registry.counts().loads, registry.counts().unloads), (20, 19));
}

#[test]
fn a_version_passes_through_each_state_and_the_old_one_serves_meanwhile() {
    let (site, gate) = (Site::with(&[1]), Arc::new(Barrier::new(2)));
    let held = gate.clone();
    let attach = move |_: &str, version, _: &_| Ok((version == 2).then(|| held.wait()).is_some());
    let registry = Registry::start(Source::Config(site.config("")), settings(), attach).unwrap();
    registry.wait_until_loaded().unwrap();
    let in_flight = registry.resolve("m", Choice::Latest).unwrap();

    site.add(2);
    wait_for_state(&registry, 2, State::Loading);
    site.add(3);
    wait_for_state(&registry, 3, State::Start);
    assert_eq!(answer(&registry, Choice::Latest), Ok(1.0));
    assert_fails(answer(&registry, Choice::Version(2)), Code::NotFound, "Specific(m, 2)");

    gate.wait();
    wait_for_state(&registry, 1, State::Unloading);
    assert_eq!(available(&registry), [3]);
    assert_eq!(factor(&in_flight), 1.0);
    drop(in_flight);
    wait_for_state(&registry, 1, State::End);
    let all = registry.status("m", Choice::Latest).unwrap().model_version_status;
    assert_eq!(Vec::from_iter(all.iter().map(|status| status.version)), [3, 2, 1]);
}

#[test]
fn a_version_that_is_deleted_while_it_loads_never_serves() {
    let (site, gate) = (Site::with(&[1]), Arc::new(Barrier::new(2)));
    let held = gate.clone();
    let attach = move |_: &str, version, _: &_| {
        Ok((version == 2).then(|| (held.wait(), held.wait())).is_some())
    };
    let registry = Registry::start(Source::Config(site.config("")), settings(), attach).unwrap();
    registry.wait_until_loaded().unwrap();
    site.add(2);
    gate.wait();
    site.remove(2);
    registry.reload(&site.config("")).unwrap();
    gate.wait();
    wait_for_state(&registry, 2, State::End);
    assert_eq!((available(&registry), registry.counts().loads), (vec![1], 1));
}

#[test]
fn several_load_threads_load_at_once() {
    let (site, all_there) = (Site::with(&[1, 2, 3]), Barrier::new(3));
    let config = Source::Config(site.config("model_version_policy { all {} }"));
    let settings = Settings { load_threads: 3, ..settings() };
    let registry = Registry::start(config, settings, move |_, _, _| Ok(all_there.wait())).unwrap();
    wait_for(|| available(&registry) == [3, 2, 1]);
}

#[test]
fn the_last_request_does_not_free_its_version() {
    struct Witness(Mutex<mpsc::Sender<Option<String>>>);
    impl Drop for Witness {
        fn drop(&mut self) {
            _ = self.0.lock().unwrap().send(thread::current().name().map(str::to_owned));
        }
    }
    let (site, (tell, dropped_on)) = (Site::with(&[1]), mpsc::channel());
    let attach = move |_: &str, _, _: &_| Ok(Witness(Mutex::new(tell.clone())));
    let registry = Registry::start(Source::Config(site.config("")), settings(), attach).unwrap();
    registry.wait_until_loaded().unwrap();
    let in_flight = registry.resolve("m", Choice::Latest).unwrap();
    site.add(2);
    wait_for_state(&registry, 1, State::Unloading);
    drop(in_flight);
    assert_eq!(dropped_on.recv().unwrap().as_deref(), Some("tench-unload"));
}

#[test]
fn deleting_the_newest_version_rolls_back() {
    let site = Site::with(&[1]);
    let registry = site.serve("");
    site.add(2);
    wait_for_state(&registry, 1, State::End);
    site.remove(2);
    wait_for(|| answer(&registry, Choice::Latest).unwrap() == 1.0);
    wait_for_state(&registry, 2, State::End);
}

#[test]
fn new_contents_under_the_same_number_replace_the_old() {
    let site = Site::with(&[1]);
    let registry = site.serve("");
    write_model(&site.version(1), "Mul", 1.0, 4);
    fs::write(site.version(1).join("notes.txt"), "unrelated").unwrap();
    poll(&registry, &site.config(""));
    assert_eq!(registry.counts().loads, 1, "the same bytes need no load");

    write_model(&site.version(1), "Mul", 7.0, 4);
    wait_for(|| answer(&registry, Choice::Version(1)).unwrap() == 7.0);
    wait_for(|| registry.counts().unloads == 1);
    wait_for_state(&registry, 1, State::Available);
}

#[test]
fn the_disk_cache_gives_each_version_its_own_weights() {
    let site = Site::with(&[]);
    let load = settings().load.disk_cache(DiskCache::new(site.path("cache")));
    let add =
        |version, factor| site.add_with(version, |it| write_model(it, "Mul", factor, 1 << 19));
    add(1, 1.0);
    let registry = site.start("", Settings { load, ..settings() });
    for (version, factor) in [(2, 2.0), (3, 1.0), (4, 4.0)] {
        wait_for_state(&registry, version - 1, State::Available);
        // The new files may then get the old ones' inodes.
        site.remove(version - 1);
        add(version, factor);
        wait_for_state(&registry, version, State::Available);
        assert_eq!(answer(&registry, Choice::Latest), Ok(factor));
    }
    assert!(DiskCache::new(site.path("cache")).status().unwrap().bytes > 6 << 20);
}

#[test]
fn the_status_keeps_a_bounded_history() {
    let site = Site::with(&[1]);
    let registry = site.serve("");
    for version in 2..=40 {
        site.add(version);
        wait_for_state(&registry, version - 1, State::End);
    }
    let all = registry.status("m", Choice::Latest).unwrap().model_version_status;
    assert!(all.iter().map(|status| status.version).eq((8..=40).rev()));
    assert_fails(registry.status("m", Choice::Version(7)), Code::NotFound, "version 7 of model m");
}

#[test]
fn a_stopped_registry_refuses_and_does_not_hang() {
    let site = Site::with(&[1]);
    let registry = site.serve("");
    registry.stop();
    assert!(!registry.is_ready() && registry.available().is_empty());
    assert_fails(registry.reload(&site.config("")), Code::Cancelled, "stopping");
    assert_fails(registry.wait_until_loaded(), Code::Cancelled, "stopping");
}
