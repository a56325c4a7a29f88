//! Numbers in text, as TensorFlow reads them.

use std::str::FromStr;

use tench_tensor::Strings;

use super::{quoted, trim};
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[Op::host("StringToNumber", string_to_number)];

fn string_to_number(cx: &mut Host) -> Result<Tensors> {
    let [input] = cx.inputs()?;
    let mut output = Tensor::zeros(cx.attr_or("out_type", DType::F32)?, input.shape())?;
    let (dtype, texts): (_, &Strings) = (output.dtype(), input.strings()?);
    for (target, text) in output.bytes_mut()?.chunks_exact_mut(dtype.size()).zip(texts.iter()) {
        parse_into(text, dtype, target)?;
    }
    cx.outputs([output])
}

/// Writes the number's bytes into `target`, which has the size of one element.
pub(crate) fn parse_into(text: &[u8], dtype: DType, target: &mut [u8]) -> Result<()> {
    let word = str::from_utf8(trim(text)).unwrap_or("");
    let mut write = |bytes: &[u8]| target.copy_from_slice(bytes);
    let written = match dtype {
        DType::I32 => word.parse().ok().map(|x: i32| write(&x.to_le_bytes())),
        DType::I64 => word.parse().ok().map(|x: i64| write(&x.to_le_bytes())),
        DType::U32 => word.parse().ok().map(|x: u32| write(&x.to_le_bytes())),
        DType::U64 => word.parse().ok().map(|x: u64| write(&x.to_le_bytes())),
        DType::F32 => float(word, |x| x as f32).map(|x| write(&x.to_le_bytes())),
        DType::F64 => float(word, |x| x).map(|x| write(&x.to_le_bytes())),
        _ => bail!(InvalidArgument, "text cannot be read as {dtype}"),
    };
    written.ok_or_else(|| error!(InvalidArgument, "{} is not a valid {dtype}", quoted(text)))
}

fn float<T: FromStr>(word: &str, narrow: fn(f64) -> T) -> Option<T> {
    word.parse().ok().or_else(|| {
        let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word).to_ascii_lowercase();
        let size = nan_with_payload(&unsigned).or_else(|| hexadecimal(&unsigned))?;
        Some(narrow(if word.starts_with('-') { -size } else { size }))
    })
}

fn nan_with_payload(word: &str) -> Option<f64> {
    let payload = word.strip_prefix("nan(")?.strip_suffix(')')?;
    payload.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(f64::NAN)
}

/// C's form, such as `0x1.8p3`.
fn hexadecimal(word: &str) -> Option<f64> {
    let word = word.strip_prefix("0x")?;
    let (digits, power) = word.split_once('p').unwrap_or((word, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut power = i64::from(power.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand >> 60 == 0 {
            significand = significand << 4 | digit;
        } else {
            significand |= u64::from(digit != 0);
            power += 4;
        }
    }
    // In two steps, so that the scale itself does not overflow.
    let power = power.clamp(-2000, 2000) as i32;
    let value = significand as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2);
    (whole.len() + fraction.len() > 0).then_some(value)
}
