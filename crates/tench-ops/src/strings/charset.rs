//! Character encodings, by ICU's names.

use encoding_rs::{DecoderResult, Encoding};
use tench_tensor::{Result, bail};

#[derive(Clone, Copy)]
pub(super) enum Charset {
    Utf8,
    /// UTF-16 or UTF-32. With no order given, a byte-order mark decides, or else it is big-endian.
    Wide {
        unit: usize,
        big_endian: Option<bool>,
    },
    /// Each byte up to the limit is its own code point.
    Identity {
        limit: u8,
    },
    Legacy(&'static Encoding),
}

/// Receives each character's offset, and the character unless it is malformed.
type Visit<'a> = dyn FnMut(usize, Option<char>) -> Result<()> + 'a;

impl Charset {
    pub fn named(name: &str) -> Result<Charset> {
        let letters = name.chars().filter(char::is_ascii_alphanumeric);
        let wide = |unit, big_endian| Charset::Wide { unit, big_endian };
        Ok(match &*String::from_iter(letters).to_ascii_lowercase() {
            "utf8" => Charset::Utf8,
            "utf16" => wide(2, None),
            "utf16be" => wide(2, Some(true)),
            "utf16le" => wide(2, Some(false)),
            "utf32" => wide(4, None),
            "utf32be" => wide(4, Some(true)),
            "utf32le" => wide(4, Some(false)),
            "ascii" | "usascii" => Charset::Identity { limit: 0x7F },
            "latin1" | "l1" | "iso88591" => Charset::Identity { limit: 0xFF },
            short => match [name, short]
                .iter()
                .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
            {
                Some(encoding) => Charset::Legacy(encoding),
                None => bail!(InvalidArgument, "the encoding '{name}' is unknown"),
            },
        })
    }

    pub fn decode(self, text: &[u8], visit: &mut Visit) -> Result<()> {
        match self {
            Charset::Utf8 => decode_utf8(text, visit),
            Charset::Wide { unit, big_endian } => decode_wide(text, unit, big_endian, visit),
            Charset::Identity { limit } => (text.iter().enumerate())
                .try_for_each(|(at, &byte)| visit(at, (byte <= limit).then_some(byte.into()))),
            Charset::Legacy(encoding) => decode_legacy(text, encoding, visit),
        }
    }
}

fn decode_utf8(text: &[u8], visit: &mut Visit) -> Result<()> {
    let mut start = 0;
    for chunk in text.utf8_chunks() {
        chunk.valid().char_indices().try_for_each(|(at, c)| visit(start + at, Some(c)))?;
        start += chunk.valid().len();
        if !chunk.invalid().is_empty() {
            visit(start, None)?;
        }
        start += chunk.invalid().len();
    }
    Ok(())
}

fn decode_wide(text: &[u8], unit: usize, order: Option<bool>, visit: &mut Visit) -> Result<()> {
    let read = |at: usize, big_endian: bool| {
        let (bytes, append) =
            (text.get(at..at + unit)?.iter(), |word, &byte| word << 8 | u32::from(byte));
        Some(if big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) })
    };
    let marked =
        [true, false].into_iter().find(|&big| order.is_none() && read(0, big) == Some(0xFEFF));
    let big_endian = order.or(marked).unwrap_or(true);
    // A mark counts as part of the first character.
    let (mut start, mut at) = (0, if marked.is_some() { unit } else { 0 });
    while at < text.len() {
        let mut code = read(at, big_endian);
        at += unit;
        if let (2, Some(high @ 0xD800..0xDC00)) = (unit, code) {
            match read(at, big_endian) {
                Some(low @ 0xDC00..0xE000) => {
                    code = Some(0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF));
                    at += unit;
                }
                Some(_) => {}
                None => at = text.len(),
            }
        }
        visit(std::mem::replace(&mut start, at), code.and_then(char::from_u32))?;
    }
    Ok(())
}

/// Goes byte by byte, to learn where each character starts.
fn decode_legacy(text: &[u8], encoding: &'static Encoding, visit: &mut Visit) -> Result<()> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let (mut start, mut at, mut decoded) = (0, 0, String::with_capacity(16));
    loop {
        let next = text.get(at..=at).unwrap_or_default();
        decoded.clear();
        let (result, read) =
            decoder.decode_to_string_without_replacement(next, &mut decoded, next.is_empty());
        at += read;
        for c in decoded.chars() {
            visit(std::mem::replace(&mut start, at), Some(c))?;
        }
        match result {
            DecoderResult::Malformed(_, ahead) => {
                visit(std::mem::replace(&mut start, at.saturating_sub(ahead.into())), None)?;
            }
            _ if next.is_empty() => return Ok(()),
            _ => {}
        }
    }
}
