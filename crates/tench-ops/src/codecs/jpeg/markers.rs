//! Reads a JPEG file's segments into a frame of coefficients.

use super::entropy::{Huffman, Scan, ScanPart, ZIGZAG};
use crate::codecs::check_image_size;
use crate::prelude::*;

/// Real files have about ten. Each scan visits the whole image, however short it is.
const MAX_SCANS: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Header,
    Scans { allows_truncation: bool },
}

/// Pairs are vertical, then horizontal.
#[derive(Default)]
pub(super) struct Frame {
    pub size: [usize; 2],
    pub components: Vec<Component>,
    /// The largest sampling factors.
    pub sampling: [usize; 2],
    pub progressive: bool,
    pub is_jfif: bool,
    pub adobe_transform: Option<u8>,
}

pub(super) struct Component {
    pub id: u8,
    pub sampling: [usize; 2],
    table: usize,
    pub steps: [u16; 64],
    /// Row after row, up to whole units. Empty before the component's first scan.
    pub blocks: Vec<[i16; 64]>,
}

impl Frame {
    /// How many units cover the image. A unit holds `sampling` blocks of each component.
    pub fn units(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.size[axis].div_ceil(8 * self.sampling[axis]))
    }

    /// A component's size, if each of its blocks gives `block` samples a side.
    pub fn samples(&self, component: &Component, block: usize) -> [usize; 2] {
        [0, 1].map(|axis| {
            (self.size[axis] * component.sampling[axis] * block).div_ceil(8 * self.sampling[axis])
        })
    }

    fn read_header(&mut self, body: &[u8]) -> Option<()> {
        let &[8, h1, h0, w1, w0, count, ref entries @ ..] = body else { return None };
        require(
            self.components.is_empty() && count > 0 && entries.len() == 3 * usize::from(count),
        )?;
        self.size = [[h1, h0], [w1, w0]].map(|bytes| u16::from_be_bytes(bytes).into());
        for &[id, factors, table] in entries.as_chunks().0 {
            let sampling = [factors & 15, factors >> 4].map(usize::from);
            require(sampling.iter().all(|factor| (1..=4).contains(factor)))?;
            self.sampling = [0, 1].map(|axis| self.sampling[axis].max(sampling[axis]));
            self.components.push(Component {
                id,
                sampling,
                table: table.into(),
                steps: [0; 64],
                blocks: Vec::new(),
            });
        }
        require(!self.size.contains(&0))
    }
}

pub(super) fn require(condition: bool) -> Option<()> {
    condition.then_some(())
}

#[derive(Default)]
struct Tables {
    steps: [Option<[u16; 64]>; 4],
    /// For the first coefficient, then for the others.
    codes: [[Option<Huffman>; 4]; 2],
    restart_interval: usize,
}

impl Tables {
    fn read_steps(&mut self, mut body: &[u8]) -> Option<()> {
        while let Some(&kind) = body.split_off_first() {
            let (size, mut steps) = (if kind >> 4 == 0 { 1 } else { 2 }, [0; 64]);
            for (&at, bytes) in ZIGZAG.iter().zip(body.split_off(..64 * size)?.chunks(size)) {
                steps[at] = bytes.iter().fold(0, |step, &byte| step << 8 | u16::from(byte));
            }
            *self.steps.get_mut(usize::from(kind & 15))? = Some(steps);
        }
        Some(())
    }

    fn read_codes(&mut self, mut body: &[u8]) -> Option<()> {
        while let Some(&kind) = body.split_off_first() {
            let counts = body.split_off(..16)?;
            let symbols = body.split_off(..counts.iter().copied().map(usize::from).sum())?;
            let class = self.codes.get_mut(usize::from(kind >> 4))?;
            *class.get_mut(usize::from(kind & 15))? = Some(Huffman::new(counts, symbols)?);
        }
        Some(())
    }

    fn read_scan(&self, frame: &mut Frame, body: &[u8], data: &mut &[u8]) -> Option<()> {
        let &[count @ 1..=4, ref entries @ .., first, last, bits] = body else { return None };
        require(entries.len() == 2 * usize::from(count))?;
        let (units, mut parts) = (frame.units(), Vec::new());
        for &[id, tables] in entries.as_chunks().0 {
            let is_new = |index| !parts.iter().any(|part: &ScanPart| part.component == index);
            let index = (0..frame.components.len())
                .find(|&index| frame.components[index].id == id && is_new(index))?;
            let component = &mut frame.components[index];
            if component.blocks.is_empty() {
                component.steps = (*self.steps.get(component.table)?)?;
                let count = units.iter().chain(&component.sampling).product();
                component.blocks = vec![[0; 64]; count];
            }
            let code =
                |class: usize, number: u8| self.codes[class].get(usize::from(number))?.as_ref();
            parts.push(ScanPart {
                component: index,
                dc: code(0, tables >> 4),
                ac: code(1, tables & 15),
            });
        }
        let (first, last, bits) = if frame.progressive { (first, last, bits) } else { (0, 63, 0) };
        require(first <= last && last < 64 && bits & 15 <= 13)?;
        let band = first.into()..usize::from(last) + 1;
        let scan = Scan {
            parts,
            band,
            refines: bits >> 4 != 0,
            shift: (bits & 15).into(),
            restart_interval: self.restart_interval,
        };
        scan.decode(frame, data)
    }
}

/// Skips to the next marker, and takes it.
pub(super) fn next_marker(rest: &mut &[u8]) -> Option<u8> {
    let at = rest.array_windows().position(|pair| matches!(pair, [0xFF, 1..=0xFE]))?;
    rest.split_off(..at + 2)?.last().copied()
}

pub(super) fn read(file: &[u8], extent: Extent) -> Result<Frame> {
    let Some(mut rest) = file.strip_prefix(b"\xFF\xD8") else {
        bail!(InvalidArgument, "expected the bytes of a JPEG file");
    };
    let (mut frame, mut tables, mut scans) = (Frame::default(), Tables::default(), 0);
    while let Some(marker) = next_marker(&mut rest) {
        match marker {
            0xD9 if scans > 0 => return Ok(frame),
            0x01 | 0xD0..=0xD7 => continue,
            _ => {}
        }
        let length = rest.first_chunk().map_or(0, |&bytes| usize::from(u16::from_be_bytes(bytes)));
        let Some(body) = rest.split_off(..length).and_then(|segment| segment.get(2..)) else {
            break;
        };
        let read = match marker {
            0xC0..=0xC2 => {
                frame.progressive = marker == 0xC2;
                frame.read_header(body)
            }
            0xC4 => tables.read_codes(body),
            0xC3..=0xCF => {
                bail!(Unimplemented, "lossless and arithmetic JPEG files are not supported")
            }
            0xDB => tables.read_steps(body),
            0xDD => body
                .try_into()
                .ok()
                .map(|bytes| tables.restart_interval = u16::from_be_bytes(bytes).into()),
            0xDA if frame.components.is_empty() => None,
            0xDA if extent == Extent::Header => return Ok(frame),
            0xDA => {
                check_image_size(&[frame.size[0], frame.size[1], frame.components.len()])?;
                scans += 1;
                ensure!(scans <= MAX_SCANS, "the JPEG file has more than {MAX_SCANS} scans");
                tables.read_scan(&mut frame, body, &mut rest)
            }
            0xE0 | 0xEE => {
                frame.is_jfif |= body.starts_with(b"JFIF\0");
                let transform = body.get(11).filter(|_| body.starts_with(b"Adobe"));
                frame.adobe_transform = transform.copied().or(frame.adobe_transform);
                Some(())
            }
            _ => require(matches!(marker, 0xDC | 0xE1..=0xEF | 0xFE)),
        };
        ensure!(read.is_some(), "the JPEG file's segment {marker:#X} is invalid");
    }
    let recovers = scans > 0 && extent == Extent::Scans { allows_truncation: true };
    ensure!(recovers, "the JPEG file is cut short");
    if frame.progressive {
        bail!(Unimplemented, "a progressive JPEG file that is cut short cannot be recovered");
    }
    Ok(frame)
}
