//! `--limit`, which every command takes.

use clap::Args;
use tench::{Error, Limit};
use tench_tensor::parse_limit;

#[derive(Args)]
pub struct Limits {
    /// Change message_size, nesting, call_depth, tensor_size or memory, as in memory=4G
    #[arg(long, global = true, value_name = "NAME=N", value_parser = set, display_order = 110)]
    limit: Vec<Limit>,
}

/// Setting a limit is what checks it, so that a bad value is a wrong command line.
fn set(text: &str) -> Result<Limit, String> {
    let (name, value) = text.split_once('=').ok_or("expected a name, = and a number")?;
    let apply = |limit: Limit| limit.set(parse_limit(limit, value)?).map(|()| limit);
    name.parse().and_then(apply).map_err(|error: Error| error.message().to_owned())
}
