//! Parses `tf.SequenceExample` records: a context of plain features, and lists of features.

use tench_tensor::{byte_size, element_count};

use super::columns::{Dense, Wanted, by_part, splits_as};
use super::features::{Column, Found, KeyCache, Map, check_names, names_in};
use super::values::Values;
use super::wire;
use crate::Kernel;
use crate::prelude::*;
use crate::strings::{check_growth, vector};

pub(super) const OPS: &[Op] = &[
    Op::built("ParseSequenceExample", keys_in_attributes),
    Op::built("ParseSequenceExampleV2", keys_in_vectors),
    Op::built("ParseSingleSequenceExample", keys_in_scalars),
];

struct Parser {
    context: Wanted,
    lists: Wanted,
    keys: [KeyCache; 2],
    gives_lengths: bool,
}

impl Parser {
    fn of(cx: &Setup, gives_lengths: bool) -> Result<Parser> {
        let context = Wanted::of(cx, "context_", "Tcontext_dense")?;
        let lists = Wanted::of(cx, "feature_list_", "feature_list_dense_types")?;
        let fixed = context.dense.iter().chain(&lists.dense).all(|dense| !dense.variable);
        ensure!(fixed, "the shapes of dense features must be known");
        Ok(Parser { context, lists, keys: Default::default(), gives_lengths })
    }

    /// `may_lack` tells, by its position and its name, whether a dense list may be missing.
    fn run(
        &self,
        records: &Tensor,
        [context_names, list_names]: [Vec<&[u8]>; 2],
        defaults: &[Tensor],
        may_lack: &dyn Fn(usize, &[u8]) -> bool,
    ) -> Result<Tensors> {
        self.context.check_keys(&context_names)?;
        self.lists.check_keys(&list_names)?;
        let keys = [self.keys[0].get(&context_names), self.keys[1].get(&list_names)];
        let context = Found::scan(records, &keys[0], Map::Context)?;
        let mut out = self.context.outputs(context.columns(), defaults)?;
        let lists = Found::scan(records, &keys[1], Map::FeatureLists)?;
        let mut columns = lists.columns();
        let Wanted { sparse, dense, ragged } = &self.lists;
        by_part(
            &mut out,
            sparse.iter().zip(&mut columns).map(|(&dtype, c)| sparse_list(c, dtype)),
        )?;
        let padded = dense.iter().zip(&mut columns).enumerate();
        by_part(
            &mut out,
            padded.map(|(at, (dense, c))| dense_list(c, dense, may_lack(at, c.name))),
        )?;
        if !self.gives_lengths {
            out.truncate(out.len() - dense.len());
        }
        by_part(&mut out, ragged.iter().zip(columns).map(|(&dtypes, c)| ragged_list(c, dtypes)))?;
        Ok(out)
    }
}

fn keys_in_attributes(cx: &Setup) -> Result<Kernel> {
    let parser = Parser::of(cx, true)?;
    Ok(Box::new(move |cx| {
        let [records, names, defaults @ ..] = cx.all_inputs() else {
            bail!(InvalidArgument, "some inputs are missing");
        };
        ensure!(records.rank() == 1, "serialized must be a vector, got {records:?}");
        check_names(records, names)?;
        let list = |name| cx.attr_or::<Vec<&[u8]>>(name, Vec::new());
        let context = [list("context_sparse_keys")?, list("context_dense_keys")?].concat();
        let lists = [list("feature_list_sparse_keys")?, list("feature_list_dense_keys")?].concat();
        let optional = list("feature_list_dense_missing_assumed_empty")?;
        parser.run(records, [context, lists], defaults, &|_, name| optional.contains(&name))
    }))
}

fn keys_in_vectors(cx: &Setup) -> Result<Kernel> {
    let parser = Parser::of(cx, true)?;
    Ok(Box::new(move |cx| {
        let Some(([records, names, keys @ .., optional], defaults)) =
            cx.all_inputs().split_first_chunk::<9>()
        else {
            bail!(InvalidArgument, "some inputs are missing");
        };
        check_names(records, names)?;
        let (optional, count) = (optional.as_slice::<bool>()?, parser.lists.dense.len());
        ensure!(optional.len() == count, "{count} dense lists have {} flags", optional.len());
        let keys = [names_in(&keys[..3])?, names_in(&keys[3..])?];
        parser.run(records, keys, defaults, &|at, _| optional[at])
    }))
}

fn keys_in_scalars(cx: &Setup) -> Result<Kernel> {
    let parser = Parser::of(cx, false)?;
    let counts =
        [&parser.context, &parser.lists].map(|wanted| wanted.sparse.len() + wanted.dense.len());
    Ok(Box::new(move |cx| {
        let missing = || error!(InvalidArgument, "some inputs are missing");
        let [record, optional, rest @ .., _name] = cx.all_inputs() else { return Err(missing()) };
        ensure!(record.rank() == 0, "serialized must be a scalar, got {record:?}");
        let (keys, defaults) = rest.split_at_checked(counts[0] + counts[1]).ok_or_else(missing)?;
        let keys = [names_in(&keys[..counts[0]])?, names_in(&keys[counts[0]..])?];
        let optional = optional.strings()?;
        parser.run(record, keys, defaults, &|_, name| optional.iter().any(|other| other == name))
    }))
}

/// The encoded features of one record's list.
fn steps<'a>(column: Column<'a>, row: usize) -> Result<Vec<&'a [u8]>> {
    let mut steps = Vec::new();
    let read = wire::items(column.cells[row].unwrap_or_default(), |step| {
        steps.push(step);
        Some(())
    });
    read.map(|()| steps).ok_or_else(|| column.fault(row, format_args!("is malformed")))
}

/// All the values, where each record's steps start, and where each step's values start.
fn nested(column: Column, dtype: DType) -> Result<(Values, Vec<usize>, Vec<usize>)> {
    let (mut values, mut outer, mut inner) = (Values::new(dtype, 0), vec![0], vec![0]);
    for row in 0..column.cells.len() {
        for step in steps(column, row)? {
            column.read(row, step, &mut values)?;
            inner.push(values.len());
        }
        outer.push(inner.len() - 1);
    }
    Ok((values, outer, inner))
}

fn sparse_list(column: Column, dtype: DType) -> Result<[Tensor; 3]> {
    let (values, outer, inner) = nested(column, dtype)?;
    let skipped = 1 - column.batch.len();
    let (mut indices, mut shape) = (Vec::new(), [column.cells.len() as i64, 0, 0]);
    for (&[first, last], row) in outer.array_windows().zip(0i64..) {
        for (&[start, end], step) in inner[first..=last].array_windows().zip(0..) {
            let count = (end - start) as i64;
            (0..count).for_each(|at| indices.extend_from_slice(&[row, step, at][skipped..]));
            shape = [shape[0], shape[1].max(step + 1), shape[2].max(count)];
        }
    }
    let indices = Tensor::from_slice(&[values.len(), 3 - skipped], &indices)?;
    Ok([indices, values.into_vector()?, vector(&shape[skipped..])?])
}

fn ragged_list(column: Column, (dtype, split_type): (DType, DType)) -> Result<[Tensor; 3]> {
    let (values, outer, inner) = nested(column, dtype)?;
    let outer = match column.batch {
        [] => Tensor::zeros(split_type, &[])?,
        _ => splits_as(split_type, &outer)?,
    };
    Ok([values.into_vector()?, outer, splits_as(split_type, &inner)?])
}

/// The lists, padded to the longest, and their lengths.
fn dense_list(column: Column, dense: &Dense, may_lack: bool) -> Result<[Tensor; 2]> {
    if let Some(row) = column.cells.iter().position(|cell| cell.is_none() && !may_lack) {
        return Err(column.fault(row, format_args!("is missing, and allow_missing is not set")));
    }
    let lists =
        (0..column.cells.len()).map(|row| steps(column, row)).collect::<Result<Vec<_>>>()?;
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    let shape = [column.batch, &[longest], &dense.shape].concat();
    check_growth(byte_size(dense.dtype, &shape)?)?;
    let (padding, width) =
        (Tensor::zeros(dense.dtype, &dense.shape)?, element_count(&dense.shape)?);
    let mut values = Values::new(dense.dtype, element_count(&shape)?);
    for (row, list) in lists.iter().enumerate() {
        for (at, step) in list.iter().enumerate() {
            let count = column.read(row, step, &mut values)?;
            if count != width {
                return Err(
                    column.fault(row, format_args!("has {count} values at step {at}, not {width}"))
                );
            }
        }
        (list.len()..longest).for_each(|_| values.extend(&padding));
    }
    let lengths = Vec::from_iter(lists.iter().map(|list| list.len() as i64));
    Ok([values.into_tensor(&shape)?, Tensor::from_slice(column.batch, &lengths)?])
}
