//! Parses `tf.Example` records.

use super::columns::Wanted;
use super::features::{Found, KeyCache, Map, check_names, names_in};
use crate::Kernel;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("ParseExample", parse_batch),
    Op::built("ParseExampleV2", parse_batch),
    Op::built("ParseSingleExample", parse_single),
];

struct Parser {
    wanted: Wanted,
    keys: KeyCache,
}

impl Parser {
    fn of(cx: &Setup) -> Result<Parser> {
        Ok(Parser { wanted: Wanted::of(cx, "", "Tdense")?, keys: KeyCache::default() })
    }

    fn run(&self, records: &Tensor, names: &[&[u8]], defaults: &[Tensor]) -> Result<Tensors> {
        self.wanted.check_keys(names)?;
        let keys = self.keys.get(names);
        ensure!(!keys.has_repeats(), "a feature is asked for twice");
        self.wanted.outputs(Found::scan(records, &keys, Map::Features)?.columns(), defaults)
    }
}

/// The keys lie between the names and the defaults: a scalar for each, or three vectors in V2.
fn parse_batch(cx: &Setup) -> Result<Kernel> {
    let (parser, allows_scalar) = (Parser::of(cx)?, cx.op == "ParseExampleV2");
    Ok(Box::new(move |cx| {
        let count = cx.all_inputs().len().saturating_sub(parser.wanted.dense.len());
        let ([records, names, keys @ ..], defaults) = cx.all_inputs().split_at(count) else {
            bail!(InvalidArgument, "some inputs are missing");
        };
        ensure!(
            allows_scalar || records.rank() == 1,
            "serialized must be a vector, got {records:?}"
        );
        check_names(records, names)?;
        parser.run(records, &names_in(keys)?, defaults)
    }))
}

fn parse_single(cx: &Setup) -> Result<Kernel> {
    let parser = Parser::of(cx)?;
    Ok(Box::new(move |cx| {
        let Some((record, defaults)) = cx.all_inputs().split_first().filter(|(r, _)| r.rank() == 0)
        else {
            bail!(InvalidArgument, "serialized must be a scalar");
        };
        let keys = |name| cx.attr_or::<Vec<&[u8]>>(name, Vec::new());
        parser.run(record, &[keys("sparse_keys")?, keys("dense_keys")?].concat(), defaults)
    }))
}
