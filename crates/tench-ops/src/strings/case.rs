//! Rewrites of single strings: case, surrounding space and base64.

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, PAD};

use super::{quoted, rewriting, trim};
use crate::Kernel;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("StringLower", |cx| change_case(cx, <[u8]>::make_ascii_lowercase, str::to_lowercase)),
    Op::built("StringUpper", |cx| change_case(cx, <[u8]>::make_ascii_uppercase, str::to_uppercase)),
    Op::built("StringStrip", strip),
    Op::built("EncodeBase64", encode_base64),
    Op::built("DecodeBase64", decode_base64),
];

fn change_case(cx: &Setup, ascii: fn(&mut [u8]), unicode: fn(&str) -> String) -> Result<Kernel> {
    let encoding = cx.attr_or("encoding", "")?;
    ensure!(matches!(encoding, "" | "utf-8"), "encoding must be '' or 'utf-8', got '{encoding}'");
    let is_utf8 = !encoding.is_empty();
    rewriting(move |text, out| {
        // TensorFlow hands UTF-8 to ICU as a C string.
        let end = text.iter().position(|&byte| is_utf8 && byte == 0);
        let text = &text[..end.unwrap_or(text.len())];
        if is_utf8 && !text.is_ascii() {
            out.extend_from_slice(unicode(&String::from_utf8_lossy(text)).as_bytes());
        } else {
            out.extend_from_slice(text);
            ascii(out);
        }
        Ok(())
    })
}

fn strip(_: &Setup) -> Result<Kernel> {
    rewriting(|text, out| {
        out.extend_from_slice(trim(text));
        Ok(())
    })
}

fn encode_base64(cx: &Setup) -> Result<Kernel> {
    let engine =
        GeneralPurpose::new(&URL_SAFE, if cx.attr_or("pad", false)? { PAD } else { NO_PAD });
    rewriting(move |text, out| {
        *out = engine.encode(text).into_bytes();
        Ok(())
    })
}

fn decode_base64(_: &Setup) -> Result<Kernel> {
    let engine = GeneralPurpose::new(&URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));
    rewriting(move |text, out| {
        let unpadded = text.strip_suffix(b"==").or(text.strip_suffix(b"="));
        let digits = unpadded.filter(|_| text.len().is_multiple_of(4)).unwrap_or(text);
        engine.decode_vec(digits, out).map_err(|cause| {
            let text = quoted(text);
            error!(InvalidArgument, "{text} is not web-safe base64, with - and _: {cause}")
        })
    })
}
