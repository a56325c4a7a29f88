//! Conversions between text and code points.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tench_tensor::Strings;
use unicode_script::{Script, UnicodeScript};

use super::charset::Charset;
use super::{quoted, rewriting, row_splits, text_vector, vector};
use crate::Kernel;
use crate::host::sizes_as;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("UnicodeDecode", |cx| decode(cx, false)),
    Op::built("UnicodeDecodeWithOffsets", |cx| decode(cx, true)),
    Op::built("UnicodeEncode", encode),
    Op::built("UnicodeTranscode", transcode),
    Op::host("UnicodeScript", script),
];

/// ISO 15924 names, in the order of ICU's script numbers.
const SCRIPTS: &str = "\
    Zyyy Zinh Arab Armn Beng Bopo Cher Copt Cyrl Dsrt Deva Ethi Geor Goth Grek Gujr Guru Hani \
    Hang Hebr Hira Knda Kana Khmr Laoo Latn Mlym Mong Mymr Ogam Ital Orya Runr Sinh Syrc Taml \
    Telu Thaa Thai Tibt Cans Yiii Tglg Hano Buhd Tagb Brai Cprt Limb Linb Osma Shaw Tale Ugar \
    Hrkt Bugi Glag Khar Sylo Talu Tfng Xpeo Bali Batk Blis Brah Cham Cirt Cyrs Egyd Egyh Egyp \
    Geok Hans Hant Hmng Hung Inds Java Kali Latf Latg Lepc Lina Mand Maya Mero Nkoo Orkh Perm \
    Phag Phnx Plrd Roro Sara Syre Syrj Syrn Teng Vaii Visp Xsux Zxxx Zzzz Cari Jpan Lana Lyci \
    Lydi Olck Rjng Saur Sgnw Sund Moon Mtei Armi Avst Cakm Kore Kthi Mani Phli Phlp Phlv Prti \
    Samr Tavt Zmth Zsym Bamu Lisu Nkgb Sarb Bass Dupl Elba Gran Kpel Loma Mend Merc Narb Nbat \
    Palm Sind Wara Afak Jurc Mroo Nshu Shrd Sora Takr Tang Wole Hluw Khoj Tirh Aghb Mahj Ahom \
    Hatr Modi Mult Pauc Sidd Adlm Bhks Marc Newa Osge Hanb Jamo Zsye Gonm Soyo Zanb Dogr Gong \
    Maka Medf Rohg Sogd Sogo Elym Hmnp Nand Wcho Chrs Diak Kits Yezi";

/// What becomes of a malformed character.
#[derive(Clone, Copy)]
enum Errors {
    Strict,
    Ignore,
    Replace(u32),
}

impl Errors {
    fn of(cx: &Setup) -> Result<Errors> {
        let code = cx.attr_or("replacement_char", 0xFFFDi64)?;
        ensure!((0..=0x10FFFF).contains(&code), "replacement_char {code} is no code point");
        Ok(match cx.attr_or("errors", "replace")? {
            "strict" => Errors::Strict,
            "ignore" => Errors::Ignore,
            "replace" => Errors::Replace(code as u32),
            other => {
                bail!(InvalidArgument, "errors must be strict, replace or ignore, got '{other}'")
            }
        })
    }
}

struct Decoder {
    charset: Charset,
    errors: Errors,
    control_is_error: bool,
}

impl Decoder {
    fn of(cx: &Setup) -> Result<Decoder> {
        Ok(Decoder {
            charset: Charset::named(cx.attr("input_encoding")?)?,
            errors: Errors::of(cx)?,
            control_is_error: cx.attr_or("replace_control_characters", false)?,
        })
    }

    /// Gives the offset and the code point of each character.
    fn run(&self, text: &[u8], mut emit: impl FnMut(usize, u32)) -> Result<()> {
        self.charset.decode(text, &mut |at, c| {
            match (c.filter(|&c| c >= ' ' || !self.control_is_error), self.errors) {
                (Some(c), _) => emit(at, c.into()),
                (None, Errors::Replace(code)) => emit(at, code),
                (None, Errors::Ignore) => {}
                (None, Errors::Strict) => {
                    bail!(InvalidArgument, "{} has an invalid character at byte {at}", quoted(text))
                }
            }
            Ok(())
        })
    }
}

fn encoder(cx: &Setup) -> Result<impl Fn(u32, &mut Vec<u8>) + use<>> {
    let write: fn(char, &mut Vec<u8>) = match cx.attr("output_encoding")? {
        "UTF-8" => |c, out| out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        "UTF-16-BE" => |c, out| {
            out.extend(c.encode_utf16(&mut [0; 2]).iter().flat_map(|unit| unit.to_be_bytes()));
        },
        "UTF-32-BE" => |c, out| out.extend(u32::from(c).to_be_bytes()),
        other => bail!(
            InvalidArgument,
            "output_encoding must be UTF-8, UTF-16-BE or UTF-32-BE, got '{other}'"
        ),
    };
    Ok(move |code, out: &mut Vec<u8>| {
        write(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), out);
    })
}

fn decode(cx: &Setup, with_offsets: bool) -> Result<Kernel> {
    let (decoder, split_type) = (Decoder::of(cx)?, cx.attr_or("Tsplits", DType::I64)?);
    Ok(Box::new(move |cx| {
        let [input] = cx.inputs()?;
        let (mut splits, mut codes, mut offsets) = (vec![0], Vec::new(), Vec::new());
        for text in input.strings()?.iter() {
            decoder.run(text, |at, code| {
                codes.push(code as i32);
                offsets.extend(with_offsets.then_some(at as i64));
            })?;
            splits.push(codes.len() as i64);
        }
        let splits = sizes_as(split_type, &[splits.len()], splits.into_iter())?;
        let offsets = with_offsets.then(|| vector(&offsets)).transpose()?;
        cx.outputs([splits, vector(&codes)?].into_iter().chain(offsets))
    }))
}

fn encode(cx: &Setup) -> Result<Kernel> {
    let (errors, write) = (Errors::of(cx)?, encoder(cx)?);
    Ok(Box::new(move |cx| {
        let [values, splits] = cx.inputs()?;
        ensure!(values.rank() == 1, "input_values must be a vector, got {values:?}");
        let codes = values.as_slice::<i32>()?;
        let (mut out, mut text) = (Strings::default(), Vec::new());
        for &[start, end] in row_splits(&splits, codes.len())?.array_windows() {
            text.clear();
            for &code in &codes[start..end] {
                match (char::from_u32(code as u32), errors) {
                    (Some(c), _) => write(c.into(), &mut text),
                    (None, Errors::Replace(code)) => write(code, &mut text),
                    (None, Errors::Ignore) => {}
                    (None, Errors::Strict) => bail!(InvalidArgument, "{code} is no character"),
                }
            }
            out.push(&text);
        }
        cx.outputs([text_vector(out)?])
    }))
}

fn transcode(cx: &Setup) -> Result<Kernel> {
    let (decoder, write) = (Decoder::of(cx)?, encoder(cx)?);
    rewriting(move |text, out| decoder.run(text, |_, code| write(code, out)))
}

fn script(cx: &mut Host) -> Result<Tensors> {
    static NUMBERS: LazyLock<FxHashMap<&str, i32>> =
        LazyLock::new(|| SCRIPTS.split(' ').zip(0..).collect());
    let [mut codes] = cx.inputs()?;
    let unknown = NUMBERS[Script::Unknown.short_name()];
    for code in codes.as_mut_slice::<i32>()? {
        *code = match char::from_u32(*code as u32) {
            Some(c) => NUMBERS.get(c.script().short_name()).copied().unwrap_or(unknown),
            None if (0..=0x10FFFF).contains(code) => unknown,
            None => -1,
        };
    }
    cx.outputs([codes])
}
