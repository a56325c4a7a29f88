//! Splits strings into the rows of a sparse tensor.

use tench_tensor::Strings;

use super::{is_space, scalar_text, text_vector, trim_start, vector};
use crate::prelude::*;

pub(super) const OPS: &[Op] =
    &[Op::host("StringSplit", split_at_any), Op::host("StringSplitV2", split_as_python)];

/// The indices, values and shape of the tokens that `split` finds in each string.
fn sparse_rows(input: &Tensor, split: &dyn Fn(&[u8], &mut Strings)) -> Result<Tensors> {
    ensure!(input.rank() == 1, "input must be a vector, got {input:?}");
    let texts = input.strings()?;
    let mut tokens = Strings::with_capacity(texts.len(), texts.bytes().len());
    let (mut indices, mut widest) = (Vec::new(), 0);
    for (text, row) in texts.iter().zip(0i64..) {
        split(text, &mut tokens);
        let count = (tokens.len() - indices.len()) as i64;
        indices.extend((0..count).map(|column| [row, column]));
        widest = widest.max(count);
    }
    let indices = Tensor::from_slice(&[tokens.len(), 2], indices.as_flattened())?;
    Ok(Tensors::from_iter([indices, text_vector(tokens)?, vector(&[texts.len() as i64, widest])?]))
}

fn split_at_any(cx: &mut Host) -> Result<Tensors> {
    let [input, delimiters] = cx.inputs()?;
    let delimiters = scalar_text("delimiter", &delimiters)?;
    let skip_empty = cx.attr_or("skip_empty", true)?;
    sparse_rows(&input, &|text, tokens| {
        if delimiters.is_empty() || text.is_empty() {
            return text.chunks(1).for_each(|byte| tokens.push(byte));
        }
        let parts = text.split(|byte| delimiters.contains(byte));
        parts.filter(|part| !(skip_empty && part.is_empty())).for_each(|part| tokens.push(part));
    })
}

fn split_as_python(cx: &mut Host) -> Result<Tensors> {
    let [input, separator] = cx.inputs()?;
    let separator = scalar_text("sep", &separator)?;
    let limit = Some(cx.attr_or("maxsplit", -1i64)?).filter(|&limit| limit > 0).unwrap_or(i64::MAX);
    if separator.is_empty() {
        return sparse_rows(&input, &|text, tokens| {
            let mut rest = trim_start(text);
            for _ in 0..limit {
                if rest.is_empty() {
                    return;
                }
                let end = rest.iter().position(is_space).unwrap_or(rest.len());
                tokens.push(&rest[..end]);
                rest = trim_start(&rest[end..]);
            }
            tokens.push(rest);
        });
    }
    let finder = memchr::memmem::Finder::new(separator);
    sparse_rows(&input, &|text, tokens| {
        let mut start = 0;
        for end in finder.find_iter(text).take(limit as usize) {
            tokens.push(&text[start..end]);
            start = end + separator.len();
        }
        tokens.push(&text[start..]);
    })
}
