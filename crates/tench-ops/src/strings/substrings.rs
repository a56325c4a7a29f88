//! Lengths and substrings, in bytes or in UTF-8 characters.

use tench_tensor::{Strings, byte_size};

use super::{check_growth, is_continuation, measure, quoted};
use crate::host::integers;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("StringLength", length), Op::host("Substr", substr)];

fn counts_characters(cx: &Setup) -> Result<bool> {
    match cx.attr_or("unit", "BYTE")? {
        "BYTE" => Ok(false),
        "UTF8_CHAR" => Ok(true),
        unit => bail!(InvalidArgument, "unit must be BYTE or UTF8_CHAR, got '{unit}'"),
    }
}

fn length(cx: &mut Host) -> Result<Tensors> {
    let [input] = cx.inputs()?;
    let in_characters = counts_characters(cx)?;
    let count = |text: &[u8]| match in_characters {
        true => text.iter().filter(|&&byte| !is_continuation(byte)).count() as i32,
        false => text.len() as i32,
    };
    cx.outputs([measure(&input, count)?])
}

/// A negative length reaches to the end.
fn byte_range(text: &[u8], position: i64, length: i64) -> Option<&[u8]> {
    let start = if position < 0 { position + text.len() as i64 } else { position };
    let rest = text.get(usize::try_from(start).ok()?..)?;
    Some(rest.get(..length as usize).unwrap_or(rest))
}

fn character_range(text: &[u8], position: i64, length: i64) -> Option<&[u8]> {
    let starts = |&at: &usize| text.get(at).is_none_or(|&byte| !is_continuation(byte));
    if position >= 0 {
        let mut bounds = (0..=text.len()).filter(|at| *at == 0 || starts(at));
        let start = bounds.nth(position as usize)?;
        let end = if length > 0 { bounds.nth(length as usize - 1) } else { Some(start) };
        return Some(&text[start..end.unwrap_or(text.len())]);
    }
    let back =
        |count: i64| (0..=text.len()).rev().filter(|at| *at == 0 || starts(at)).nth(count as usize);
    let from = position.checked_neg()?;
    let end = back((length >= 0).then(|| (from - length).max(0))?)?;
    Some(&text[back(from)?..end])
}

fn substr(cx: &mut Host) -> Result<Tensors> {
    let [input, pos, len] = cx.inputs()?;
    ensure!(pos.shape() == len.shape(), "pos and len must have one shape, got {pos:?} and {len:?}");
    let range = if counts_characters(cx)? { character_range } else { byte_range };
    let spans = Vec::from_iter(integers("pos", &pos)?.zip(integers("len", &len)?));
    let (texts, mut out) = (input.strings()?, Strings::default());
    let mut push = |text, (position, length)| {
        let Some(part) = range(text, position, length) else {
            bail!(InvalidArgument, "pos {position} is out of range for {}", quoted(text));
        };
        out.push(part);
        check_growth(out.bytes().len())
    };
    if pos.rank() == 0 || pos.shape() == input.shape() {
        texts.iter().zip(spans.iter().cycle()).try_for_each(|(text, &span)| push(text, span))?;
        return cx.outputs([Tensor::from_strings(input.shape(), out)?]);
    }
    let rank = input.rank().max(pos.rank());
    let matrix = |x: &Tensor| {
        [2, 1].map(|back| x.rank().checked_sub(back).map_or(1, |axis| x.shape()[axis]))
    };
    let (of_texts, of_spans) = (matrix(&input), matrix(&pos));
    let mut sizes = input.shape().iter().rev().zip(pos.shape().iter().rev());
    ensure!(
        sizes.all(|(&a, &b)| a == b || a == 1 || b == 1),
        "{input:?} and {pos:?} do not broadcast"
    );
    if rank > 2 {
        bail!(Unimplemented, "Substr broadcasts at most two axes, got {input:?} and {pos:?}");
    }
    let shape =
        [0, 1].map(|axis| if of_texts[axis] == 1 { of_spans[axis] } else { of_texts[axis] });
    check_growth(byte_size(DType::String, &shape)?)?;
    for index in 0..shape[0] * shape[1] {
        let at = |[rows, columns]: [usize; 2]| index / shape[1] % rows * columns + index % columns;
        push(&texts[at(of_texts)], spans[at(of_spans)])?;
    }
    cx.outputs([Tensor::from_strings(&shape[2 - rank..], out)?])
}
