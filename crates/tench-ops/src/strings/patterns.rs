//! Matching and replacing with regular expressions.

use std::sync::{Arc, Mutex, PoisonError};

use regex::bytes::{Regex, RegexBuilder};

use super::{check_growth, map_text, measure, quoted, re2, scalar_text};
use crate::Kernel;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("StaticRegexFullMatch", static_full_match),
    Op::built("RegexFullMatch", full_match),
    Op::built("StaticRegexReplace", static_replace),
    Op::built("RegexReplace", replace),
];

#[derive(Clone, Copy)]
enum Extent {
    Whole,
    Anywhere,
}

fn compile(pattern: &[u8], extent: Extent) -> Result<Regex> {
    let build = || {
        let text = str::from_utf8(pattern).map_err(|cause| error!(InvalidArgument, "{cause}"))?;
        let text = match (extent, re2::translate(text)?) {
            (Extent::Whole, text) => format!(r"\A(?:{text})\z"),
            (Extent::Anywhere, text) => text,
        };
        RegexBuilder::new(&text).size_limit(1 << 26).nest_limit(1000).build().map_err(|cause| {
            // The lines before the last show the translation, which the user never wrote.
            let cause = cause.to_string();
            error!(InvalidArgument, "{}", cause.rsplit("error: ").next().unwrap_or_default())
        })
    };
    build().map_err(|error| error.context(format_args!("pattern {}", quoted(pattern))))
}

/// The pattern that a node was last given, compiled.
#[derive(Default)]
struct Latest(Mutex<Option<(Vec<u8>, Arc<Regex>)>>);

impl Latest {
    fn get(&self, pattern: &Tensor, extent: Extent) -> Result<Arc<Regex>> {
        let pattern = scalar_text("pattern", pattern)?;
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match &*latest {
            Some((known, regex)) if known == pattern => Ok(regex.clone()),
            _ => Ok(latest.insert((pattern.to_vec(), compile(pattern, extent)?.into())).1.clone()),
        }
    }
}

fn static_full_match(cx: &Setup) -> Result<Kernel> {
    let regex = compile(cx.attr("pattern")?, Extent::Whole)?;
    Ok(Box::new(move |cx| {
        let [input] = cx.inputs()?;
        cx.outputs([measure(&input, |text| regex.is_match(text))?])
    }))
}

fn full_match(_: &Setup) -> Result<Kernel> {
    let latest = Latest::default();
    Ok(Box::new(move |cx| {
        let [input, pattern] = cx.inputs()?;
        let regex = latest.get(&pattern, Extent::Whole)?;
        cx.outputs([measure(&input, |text| regex.is_match(text))?])
    }))
}

fn static_replace(cx: &Setup) -> Result<Kernel> {
    let regex = compile(cx.attr("pattern")?, Extent::Anywhere)?;
    let rewrite = Rewrite::new(cx.attr("rewrite")?, cx.attr_or("replace_global", true)?);
    Ok(Box::new(move |cx| {
        let [input] = cx.inputs()?;
        cx.outputs([rewrite.apply(&regex, &input)?])
    }))
}

fn replace(cx: &Setup) -> Result<Kernel> {
    let (latest, global) = (Latest::default(), cx.attr_or("replace_global", true)?);
    Ok(Box::new(move |cx| {
        let [input, pattern, rewrite] = cx.inputs()?;
        let rewrite = Rewrite::new(scalar_text("rewrite", &rewrite)?, global);
        cx.outputs([rewrite.apply(&*latest.get(&pattern, Extent::Anywhere)?, &input)?])
    }))
}

enum Piece {
    Byte(u8),
    Group(usize),
}

/// What takes the place of a match. RE2 reports no fault in it: it stops at a bad escape, and
/// changes nothing if a group is missing.
struct Rewrite {
    pieces: Vec<Piece>,
    last_group: usize,
    global: bool,
    malformed: bool,
}

impl Rewrite {
    fn new(text: &[u8], global: bool) -> Rewrite {
        let mut rewrite = Rewrite { pieces: Vec::new(), last_group: 0, global, malformed: false };
        let mut bytes = text.iter().copied();
        while let Some(byte) = bytes.next() {
            let piece = match (byte == b'\\').then(|| bytes.next()) {
                None | Some(Some(b'\\')) => Piece::Byte(byte),
                Some(Some(digit @ b'0'..=b'9')) => Piece::Group(usize::from(digit - b'0')),
                Some(_) => {
                    rewrite.malformed = true;
                    continue;
                }
            };
            if let Piece::Group(group) = piece {
                rewrite.last_group = rewrite.last_group.max(group);
            }
            rewrite.pieces.extend((!rewrite.malformed).then_some(piece));
        }
        rewrite
    }

    fn apply(&self, regex: &Regex, input: &Tensor) -> Result<Tensor> {
        if self.last_group >= regex.captures_len() || self.malformed && !self.global {
            return input.strings().map(|_| input.clone());
        }
        let mut groups = regex.capture_locations();
        map_text(input, &mut |text, out| {
            let (mut at, mut last_end) = (0, None);
            while let Some(found) = match self.last_group {
                0 => regex.find_at(text, at),
                _ => regex.captures_read_at(&mut groups, text, at),
            } {
                out.extend_from_slice(&text[at..found.start()]);
                at = found.end();
                if found.is_empty() && last_end == Some(at) {
                    // No empty match directly after another match: step over one character.
                    let ahead = &text[at..text.len().min(at + 4)];
                    let Some(chunk) = ahead.utf8_chunks().next() else { break };
                    let step = chunk.valid().chars().next().map_or(1, char::len_utf8);
                    out.extend_from_slice(&ahead[..step]);
                    at += step;
                    continue;
                }
                for piece in &self.pieces {
                    match *piece {
                        Piece::Byte(byte) => out.push(byte),
                        Piece::Group(0) => out.extend_from_slice(found.as_bytes()),
                        Piece::Group(group) => {
                            let (start, end) = groups.get(group).unwrap_or_default();
                            out.extend_from_slice(&text[start..end]);
                        }
                    }
                    check_growth(out.len())?;
                }
                last_end = Some(at);
                if !self.global {
                    break;
                }
            }
            out.extend_from_slice(&text[at..]);
            Ok(())
        })
    }
}
