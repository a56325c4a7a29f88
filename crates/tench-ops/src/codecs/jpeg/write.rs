//! Writes JPEG files. A baseline file has the bytes that TensorFlow's libjpeg-turbo gives.

use tench_tensor::Strings;

use super::blocks::{Plane, steps};
use super::codes::Code;
use crate::host::integer;
use crate::prelude::*;

/// libjpeg's limit.
const MAX_SIDE: usize = 65500;

const XMP_PREFIX: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";

/// Takes a code's number, a symbol, and the bits that follow its word, of which the symbol's low
/// half is the count.
type Sink<'a> = &'a mut dyn FnMut(usize, u8, u32);

struct Picture {
    planes: Vec<Plane>,
    /// The first plane has this many blocks each way for each block of the others.
    density: usize,
}

#[derive(Clone, Copy)]
enum Scan {
    Whole,
    /// The DC coefficients of all planes.
    Means,
    /// The AC coefficients of one plane.
    Details(usize),
}

fn put_number(sink: Sink, code: usize, zeros: u8, value: i16) {
    let size = i16::BITS - value.unsigned_abs().leading_zeros();
    sink(code, zeros * 16 + size as u8, (value - i16::from(value < 0)) as u32 & ((1 << size) - 1));
}

fn put_details(sink: Sink, code: usize, block: &[i16; 64]) {
    let mut zeros = 0;
    for &value in &block[1..] {
        if value == 0 {
            zeros += 1;
            continue;
        }
        (0..zeros / 16).for_each(|_| sink(code, 0xF0, 0));
        put_number(sink, code, std::mem::take(&mut zeros) % 16, value);
    }
    if zeros > 0 {
        sink(code, 0, 0);
    }
}

impl Picture {
    fn symbols(&self, scan: Scan, sink: Sink) {
        if let Scan::Details(plane) = scan {
            let blocks = self.planes[plane].blocks.iter();
            return blocks.for_each(|block| put_details(sink, 2 * plane.min(1) + 1, block));
        }
        let (units, mut means) = (&self.planes[self.planes.len() - 1], [0; 3]);
        for unit in 0..units.blocks.len() {
            for (number, plane) in self.planes.iter().enumerate() {
                let (side, code) = if number == 0 { (self.density, 0) } else { (1, 2) };
                for part in 0..side * side {
                    let row = unit / units.columns * side + part / side;
                    let column = unit % units.columns * side + part % side;
                    // A block beyond the edge repeats the last mean, and has no details.
                    let block = plane.blocks.get(row * plane.columns + column);
                    let block = block.filter(|_| column < plane.columns);
                    let mean = block.map_or(means[number], |block| block[0]);
                    put_number(sink, code, 0, mean - std::mem::replace(&mut means[number], mean));
                    if matches!(scan, Scan::Whole) {
                        put_details(sink, code + 1, block.unwrap_or(&[0; 64]));
                    }
                }
            }
        }
    }

    fn write_scan(&self, file: &mut Vec<u8>, scan: Scan, codes: &[Code]) {
        let (planes, band, tables) = match scan {
            Scan::Whole => (0..self.planes.len(), [0, 63], 0x11),
            Scan::Means => (0..self.planes.len(), [0, 0], 0x10),
            Scan::Details(plane) => (plane..plane + 1, [1, 63], 0x01),
        };
        let entry = |plane: usize| [plane as u8 + 1, if plane == 0 { 0 } else { tables }];
        let entries = Vec::from_iter(planes.clone().flat_map(entry));
        segment(file, 0xDA, &[&[planes.len() as u8], &entries, &band, &[0]]);
        let (words, mut waiting, mut count) = (Vec::from_iter(codes.iter().map(Code::words)), 0, 0);
        let mut put = |bits: u32, length: u32| {
            (waiting, count) = (waiting << length | bits, count + length);
            while count >= 8 {
                count -= 8;
                let byte = (waiting >> count) as u8;
                file.extend_from_slice(&[byte, 0][..1 + usize::from(byte == 0xFF)]);
            }
        };
        self.symbols(scan, &mut |code, symbol, bits| {
            let (word, length) = words[code][usize::from(symbol)];
            put(word, length);
            put(bits, u32::from(symbol % 16));
        });
        put(0x7F, 7);
    }
}

fn segment(file: &mut Vec<u8>, marker: u8, parts: &[&[u8]]) {
    let body = parts.concat();
    file.extend(
        [0xFF, marker].into_iter().chain((body.len() as u16 + 2).to_be_bytes()).chain(body),
    );
}

/// The segments that say what the pixels mean.
fn write_metadata(cx: &Setup, file: &mut Vec<u8>) -> Result<()> {
    let unit = match cx.attr_or("density_unit", "in")? {
        "in" => 1,
        "cm" => 2,
        other => bail!(InvalidArgument, "density_unit must be 'in' or 'cm', got '{other}'"),
    };
    let density = |name| cx.attr_or(name, 300i64).map(|dots| (dots as u16).to_be_bytes());
    let (across, down) = (density("x_density")?, density("y_density")?);
    segment(file, 0xE0, &[b"JFIF\0\x01\x01", &[unit], &across, &down, &[0, 0]]);
    let xmp: &[u8] = cx.attr_or("xmp_metadata", &b""[..])?;
    let room = usize::from(u16::MAX) - 2 - XMP_PREFIX.len();
    ensure!(xmp.len() <= room, "xmp_metadata has {} bytes, over the limit of {room}", xmp.len());
    if !xmp.is_empty() {
        segment(file, 0xE1, &[XMP_PREFIX, xmp]);
    }
    Ok(())
}

fn checked_shape(cx: &Setup, image: &Tensor) -> Result<[usize; 3]> {
    let &[height, width, channels @ (1 | 3)] = image.shape() else {
        bail!(InvalidArgument, "an image must have shape [height, width, 1 or 3], got {image:?}");
    };
    let format = cx.attr_or("format", "")?;
    let suits = matches!((format, channels), ("", _) | ("grayscale", 1) | ("rgb", 3));
    ensure!(suits, "format '{format}' does not suit {channels} channels");
    let fits = [height, width].iter().all(|side| (1..=MAX_SIDE).contains(side));
    ensure!(fits, "each side must have from 1 to {MAX_SIDE} pixels, got {image:?}");
    crate::codecs::check_image_size(image.shape())?;
    Ok([height, width, channels])
}

pub(in crate::codecs) fn encode(cx: &mut Host) -> Result<Tensors> {
    let (image, quality) = match cx.all_inputs() {
        [image] => (image, cx.attr_or("quality", 95)?),
        [image, quality] => (image, integer("quality", quality)?),
        inputs => bail!(InvalidArgument, "expected 1 or 2 inputs, got {}", inputs.len()),
    };
    ensure!((0..=100).contains(&quality), "quality must be in [0, 100], got {quality}");
    let (shape @ [height, width, channels], pixels) =
        (checked_shape(cx, image)?, image.as_slice()?);
    let tables = Vec::from_iter((0..channels.min(2)).map(|table| steps(table, quality as u32)));
    let density = 1 + usize::from(channels == 3 && cx.attr_or("chroma_downsampling", true)?);
    let plane = |number: usize| {
        let shrink = if number == 0 { 1 } else { density };
        Plane::new(pixels, shape, number, shrink, &tables[number.min(1)])
    };
    let picture = Picture { planes: (0..channels).map(plane).collect(), density };
    let is_progressive = cx.attr_or("progressive", false)?;
    let scans = match is_progressive {
        true => [Scan::Means].into_iter().chain((0..channels).map(Scan::Details)).collect(),
        false => vec![Scan::Whole],
    };
    let codes: Vec<Code> = if is_progressive || cx.attr_or("optimize_size", false)? {
        let mut counts = vec![[0; 256]; 2 * tables.len()];
        for &scan in &scans {
            picture.symbols(scan, &mut |code, symbol, _| counts[code][usize::from(symbol)] += 1);
        }
        counts.iter().map(Code::fitted).collect()
    } else {
        (0..2 * tables.len()).map(Code::standard).collect()
    };

    let mut file = vec![0xFF, 0xD8];
    write_metadata(cx, &mut file)?;
    (0..).zip(&tables).for_each(|(number, steps)| segment(&mut file, 0xDB, &[&[number], steps]));
    let sides = [height, width].map(|side| (side as u16).to_be_bytes());
    let components = [1, 0x11 * density as u8, 0, 2, 0x11, 1, 3, 0x11, 1];
    let frame = [&[8], sides.as_flattened(), &[channels as u8], &components[..3 * channels]];
    segment(&mut file, if is_progressive { 0xC2 } else { 0xC0 }, &frame);
    for (number, code) in (0..).zip(&codes) {
        segment(&mut file, 0xC4, &[&[number % 2 * 16 + number / 2], &code.lengths, &code.symbols]);
    }
    scans.into_iter().for_each(|scan| picture.write_scan(&mut file, scan, &codes));
    file.extend([0xFF, 0xD9]);
    cx.outputs([Tensor::from_strings(&[], Strings::from_iter([file]))?])
}
