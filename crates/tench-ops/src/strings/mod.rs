//! Ops on text: formatting, joining, splitting, matching, hashing and Unicode.

mod case;
mod charset;
mod crosses;
mod farmhash;
mod format;
mod hashes;
mod join;
pub(crate) mod numbers;
mod patterns;
mod printf;
mod re2;
mod split;
mod substrings;
mod unicode;

pub(crate) use hashes::murmur;
use tench_tensor::{Element, Strings};

use crate::Kernel;
use crate::host::integers;
use crate::prelude::*;

pub(crate) const FAMILIES: &[&[Op]] = &[
    case::OPS,
    crosses::OPS,
    format::OPS,
    hashes::OPS,
    join::OPS,
    numbers::OPS,
    patterns::OPS,
    split::OPS,
    substrings::OPS,
    unicode::OPS,
];

/// The most that an op may make of a small input, as by padding, crossing or decompressing it.
pub(crate) const MAX_GROWN_BYTES: usize = 1 << 31;

pub(crate) fn check_growth(bytes: usize) -> Result<()> {
    if bytes > MAX_GROWN_BYTES {
        bail!(ResourceExhausted, "the result is over the limit of {} GiB", MAX_GROWN_BYTES >> 30);
    }
    tench_tensor::check_room(bytes)
}

pub(crate) fn scalar_text<'a>(name: &str, tensor: &'a Tensor) -> Result<&'a [u8]> {
    ensure!(tensor.rank() == 0, "{name} must be a scalar string, got {tensor:?}");
    Ok(&tensor.strings()?[0])
}

pub(crate) fn text_scalar(text: &[u8]) -> Result<Tensor> {
    Tensor::from_strings(&[], Strings::from_iter([text]))
}

pub(crate) fn vector<T: Element>(values: &[T]) -> Result<Tensor> {
    Tensor::from_slice(&[values.len()], values)
}

pub(crate) fn text_vector(strings: Strings) -> Result<Tensor> {
    Tensor::from_strings(&[strings.len()], strings)
}

/// The start of a user's text, for a message.
pub(crate) fn quoted(text: &[u8]) -> String {
    let (shown, more) = if text.len() > 80 { (&text[..80], "...") } else { (text, "") };
    format!("'{}{more}'", String::from_utf8_lossy(shown).escape_debug())
}

/// C's `isspace`, which counts the vertical tab.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

fn trim(text: &[u8]) -> &[u8] {
    trim_start(&text[..text.len() - text.iter().rev().take_while(|byte| is_space(byte)).count()])
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Writes a new string for the given one into an empty buffer.
type Rewrite<'a> = dyn FnMut(&[u8], &mut Vec<u8>) -> Result<()> + 'a;

pub(crate) fn map_text(input: &Tensor, rewrite: &mut Rewrite) -> Result<Tensor> {
    let texts = input.strings()?;
    let mut results = Strings::with_capacity(texts.len(), texts.bytes().len());
    let mut buffer = Vec::new();
    for text in texts.iter() {
        buffer.clear();
        rewrite(text, &mut buffer)?;
        check_growth((results.bytes().len() + buffer.len()).saturating_sub(texts.bytes().len()))?;
        results.push(&buffer);
    }
    Tensor::from_strings(input.shape(), results)
}

/// The kernel of an op that rewrites each string of its one input.
pub(crate) fn rewriting(
    rewrite: impl Fn(&[u8], &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |cx| {
        let [input] = cx.inputs()?;
        cx.outputs([map_text(&input, &mut &rewrite)?])
    }))
}

/// One number for each string.
fn measure<T: Element>(input: &Tensor, of: impl Fn(&[u8]) -> T) -> Result<Tensor> {
    let texts = input.strings()?;
    let mut output = Tensor::zeros(T::DTYPE, input.shape())?;
    output.as_mut_slice()?.iter_mut().zip(texts.iter()).for_each(|(to, text)| *to = of(text));
    Ok(output)
}

/// Row boundaries that rise from 0 to `count`.
fn row_splits(splits: &Tensor, count: usize) -> Result<Vec<usize>> {
    ensure!(splits.rank() == 1, "row splits must be a vector, got {splits:?}");
    // A negative one becomes huge, and so out of order.
    let splits = Vec::from_iter(integers("row splits", splits)?.map(|split| split as usize));
    let valid = splits.first() == Some(&0) && splits.last() == Some(&count) && splits.is_sorted();
    ensure!(valid, "row splits must rise from 0 to the number of values, {count}");
    Ok(splits)
}
