//! Text files, in the encodings that editors and spreadsheets save.

use std::fs::File;

use tench_tensor::{Result, bail, ensure, error};

use super::{MAX_TEXT_BYTES, check_limit, read_up_to};
use crate::Scalar;

/// The file without its byte-order mark, with UTF-16 turned into UTF-8. Other bytes stay as they
/// are, so that a header in a legacy encoding does not stop the numbers below it.
pub fn read(mut file: File) -> Result<Vec<u8>> {
    check_limit("the file", file.metadata().map_or(0, |about| about.len()), MAX_TEXT_BYTES)?;
    let mut bytes = read_up_to(&mut file, MAX_TEXT_BYTES + 1)?;
    check_limit("the file", bytes.len() as u64, MAX_TEXT_BYTES)?;
    let bytes = match bytes[..] {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            bail!(InvalidArgument, "the file is UTF-32; save it as UTF-8")
        }
        [b'P', b'K', 3, 4, ..] => {
            bail!(
                InvalidArgument,
                "this is a workbook or a zip archive, not text; export it as CSV"
            )
        }
        [0xEF, 0xBB, 0xBF, ..] => bytes.split_off(3),
        [0xFF, 0xFE, ..] => from_utf16(&bytes[2..], u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] => from_utf16(&bytes[2..], u16::from_be_bytes)?,
        [1..=0x7F, 0, ..] => from_utf16(&bytes, u16::from_le_bytes)?,
        [0, 1..=0x7F, ..] => from_utf16(&bytes, u16::from_be_bytes)?,
        _ => bytes,
    };
    ensure!(!bytes.contains(&0), "the file is binary, not text");
    ensure!(!bytes.trim_ascii().is_empty(), "the file is empty");
    ensure!(
        !bytes.starts_with(b"version https://git-lfs"),
        "this is a Git LFS pointer; run `git lfs pull` to get the data"
    );
    ensure!(!bytes.starts_with(b"```"), "the file starts with a Markdown code fence; remove it");
    Ok(bytes)
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>> {
    let (pairs, rest) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    match text {
        Ok(text) if rest.is_empty() => Ok(text.into_bytes()),
        _ => bail!(InvalidArgument, "the file starts as UTF-16 but is not valid UTF-16"),
    }
}

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|bad| {
        let line = 1 + bytes[..bad.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
        error!(InvalidArgument, "line {line} is not UTF-8; save the file as UTF-8")
    })
}

/// A number or a bool as programs and spreadsheets spell them. Integers stay exact.
pub fn literal(word: &str) -> Option<Scalar<'static>> {
    match word.parse::<i128>() {
        Ok(0) if word.starts_with('-') => return Some(Scalar::Float(-0.0)),
        Ok(integer) => return Some(Scalar::Int(integer)),
        Err(_) => {}
    }
    match word.parse::<f64>() {
        // Digits that overflow are not a way to write infinity.
        Ok(float) if float.is_infinite() && word.contains(|c: char| c.is_ascii_digit()) => None,
        Ok(float) => Some(Scalar::Float(float)),
        Err(_) if word.eq_ignore_ascii_case("true") => Some(Scalar::Bool(true)),
        Err(_) if word.eq_ignore_ascii_case("false") => Some(Scalar::Bool(false)),
        Err(_) => None,
    }
}
