//! Swaps a model again and again, and prints what the process holds. It needs Linux.
//!
//! usage: swaps MODEL REQUESTS SWAPS
//!
//! REQUESTS is a TFRecord file of `PredictionLog`s, which run on each version.

use std::error::Error;
use std::time::Duration;
use std::{env, fs, thread};

use tench_formats::RecordReader;
use tench_protocol::messages::{ModelConfigList, ModelServerConfig};
use tench_versions::{Choice, Poll, Registry, Settings, Source};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, requests, swaps] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: swaps MODEL REQUESTS SWAPS".into());
    };
    let (model, swaps): (_, u64) = (fs::canonicalize(model)?, swaps.parse()?);
    let requests: Vec<_> = RecordReader::open(requests.as_ref())?.collect::<Result<_, _>>()?;
    let base = tempfile::tempdir()?;
    let settings = Settings { poll: Poll::Every(Duration::from_millis(2)), ..Settings::default() };
    let registry =
        Registry::start(Source::single("m", base.path(), None)?, settings, |_, _, _| Ok(()))?;
    let wait_for = |is_done: &dyn Fn() -> bool| {
        while !is_done() {
            assert_eq!(registry.counts().failed_loads, 0, "{:?}", registry.wait_until_loaded());
            thread::sleep(Duration::from_millis(1));
        }
    };

    print_usage("at the start")?;
    std::os::unix::fs::symlink(&model, base.path().join("0"))?;
    wait_for(&|| registry.is_ready());
    for version in 1..=swaps {
        std::os::unix::fs::symlink(&model, base.path().join(version.to_string()))?;
        wait_for(&|| registry.counts().unloads == version);
        fs::remove_file(base.path().join((version - 1).to_string()))?;
        let servable = registry.resolve("m", Choice::Latest)?;
        requests.iter().try_for_each(|record| servable.interface().warm_up(record))?;
        if version == 1 || version % swaps.div_ceil(5) == 0 {
            print_usage(&format!("after swap {version}, a load of {:.0?}", servable.load_time()))?;
        }
    }
    let model_config_list = Some(ModelConfigList::default());
    registry.reload(&ModelServerConfig { model_config_list, ..Default::default() })?;
    wait_for(&|| registry.counts().unloads > swaps);
    print_usage("with no model")
}

fn print_usage(when: &str) -> Result<(), Box<dyn Error>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let is_wanted =
        |line: &&str| ["VmRSS", "RssAnon", "Threads"].iter().any(|it| line.starts_with(it));
    let facts = Vec::from_iter(status.lines().filter(is_wanted).flat_map(str::split_whitespace));
    let maps = fs::read_to_string("/proc/self/maps")?.lines().count();
    println!("{} Maps: {maps} {when}", facts.join(" "));
    Ok(())
}
