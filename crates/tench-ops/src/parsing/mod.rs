//! Ops that read tensors out of bytes: `tf.Example`, CSV, raw numbers and compressed data.

mod bytes;
mod columns;
mod csv;
mod example;
mod features;
mod sequence;
mod values;
mod wire;

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[bytes::OPS, csv::OPS, example::OPS, sequence::OPS];
