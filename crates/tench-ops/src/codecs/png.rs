//! PNG files, with libpng's conversions between channels and depths.

use std::io::Cursor;

use png::{
    BitDepth, ColorType, Compression, Decoder, DecodingError, Encoder, Limits, Transformations,
};
use tench_tensor::Strings;

use super::{MAX_SAMPLES, check_image_size};
use crate::prelude::*;

/// Gives `uint16` if `wide`, or else `uint8`. Zero `channels` means as many as the file has.
pub(super) fn decode(file: &[u8], channels: usize, wide: bool) -> Result<Tensor> {
    let invalid =
        |cause: DecodingError| error!(InvalidArgument, "the PNG file is invalid: {cause}");
    let mut decoder = Decoder::new_with_limits(Cursor::new(file), Limits { bytes: MAX_SAMPLES });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info().map_err(invalid)?;
    let (info, (colour, depth)) = (reader.info(), reader.output_color_type());
    // The decoder panics on such a palette.
    if let Some(palette) = info.palette.as_ref().filter(|_| info.color_type == ColorType::Indexed) {
        let bytes = palette.len();
        ensure!(
            bytes % 3 == 0 && bytes <= 3 * 256,
            "the PNG file's palette has {bytes} bytes, rather than 3 for each of up to 256 colours"
        );
    }
    let channels = match (channels, info.color_type) {
        (0, ColorType::Indexed) => colour.samples(),
        (0, stored) => stored.samples(),
        _ => channels,
    };
    let shape = [info.height as usize, info.width as usize, channels];
    check_image_size(&shape)?;
    // TensorFlow's opaque is the largest value at the file's own depth, even if that is one bit.
    let opaque = (1u32 << info.bit_depth as u8) - 1;
    let gamma = Gamma::of(info).filter(|_| channels < 3 && colour.samples() >= 3);
    if gamma.is_some() && depth == BitDepth::Sixteen {
        bail!(Unimplemented, "a 16-bit PNG file with a gamma cannot be turned to grey");
    }
    let mut stored =
        Tensor::for_overwrite(DType::U8, &[reader.output_buffer_size().unwrap_or(usize::MAX)])?;
    let frame = reader.next_frame(stored.bytes_mut()?).map_err(invalid)?;
    ensure!(frame.buffer_size() == stored.len(), "the PNG file's first frame does not fill it");
    let (samples, deep) = (colour.samples(), depth == BitDepth::Sixteen);
    if samples == channels && !deep && !wide {
        return stored.reshaped(&shape);
    }
    let mut image = Tensor::for_overwrite(if wide { DType::U16 } else { DType::U8 }, &shape)?;
    let targets = image.bytes_mut()?.chunks_exact_mut(channels << usize::from(wide));
    for (to, from) in targets.zip(stored.bytes().chunks_exact(samples << usize::from(deep))) {
        let sample = |at: usize| match deep {
            true => u32::from(u16::from_be_bytes([from[2 * at], from[2 * at + 1]])),
            false => u32::from(from[at]),
        };
        let [red, green, blue] = if samples < 3 { [sample(0); 3] } else { [0, 1, 2].map(sample) };
        let alpha = if samples % 2 == 0 { sample(samples - 1) } else { opaque };
        let grey = match &gamma {
            Some(gamma) => gamma.grey([red, green, blue]),
            None => luminance([red, green, blue], deep),
        };
        let pixel = if channels < 3 { [grey, alpha, 0, 0] } else { [red, green, blue, alpha] };
        for (to, value) in to.chunks_exact_mut(1 << usize::from(wide)).zip(pixel) {
            let full = (if deep { value } else { value * 257 } as u16).to_le_bytes();
            to.copy_from_slice(&full[usize::from(!wide)..]);
        }
    }
    Ok(image)
}

fn luminance([red, green, blue]: [u32; 3], rounds: bool) -> u32 {
    (9797 * red + 19234 * green + 3737 * blue + (u32::from(rounds) << 14)) >> 15
}

/// Where a file states its gamma, colours are mixed to grey in linear light.
struct Gamma {
    to_linear: [u32; 256],
    from_linear: [u32; 256],
}

impl Gamma {
    fn of(info: &png::Info) -> Option<Gamma> {
        let gamma = f64::from(info.gamma()?.into_scaled()) / 1e5;
        let curve = |power: f64| {
            std::array::from_fn(|x| (255.0 * (x as f64 / 255.0).powf(power)).round() as u32)
        };
        let matters = gamma > 0.0 && (gamma - 1.0).abs() > 0.05;
        matters.then(|| Gamma { to_linear: curve(1.0 / gamma), from_linear: curve(gamma) })
    }

    fn grey(&self, colour: [u32; 3]) -> u32 {
        if colour == [colour[0]; 3] {
            return colour[0];
        }
        self.from_linear[luminance(colour.map(|x| self.to_linear[x as usize]), true) as usize]
    }
}

/// The pixels are TensorFlow's, but the compressed bytes may differ.
pub(super) fn encode(cx: &mut Host) -> Result<Tensors> {
    let [images] = cx.inputs()?;
    let Some((batch, &[height, width, channels])) = images.shape().split_last_chunk() else {
        bail!(InvalidArgument, "an image needs three axes, got {images:?}");
    };
    ensure!(!images.is_empty(), "an empty image cannot be encoded");
    check_image_size(&[height, width, channels])?;
    let colours =
        [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    let Some(&colour) = colours.get(channels - 1) else {
        bail!(InvalidArgument, "an image must have 1 to 4 channels, got {channels}");
    };
    let compression = match cx.attr_or("compression", -1i64)? {
        0 => Compression::NoCompression,
        1..=3 => Compression::Fast,
        -1 | 4..=7 => Compression::Balanced,
        8 | 9 => Compression::High,
        level => bail!(InvalidArgument, "compression must be in [-1, 9], got {level}"),
    };
    let (depth, size) = match images.dtype() {
        DType::U8 => (BitDepth::Eight, 1),
        DType::U16 => (BitDepth::Sixteen, 2),
        dtype => bail!(InvalidArgument, "an image must be uint8 or uint16, got {dtype}"),
    };
    let mut files = Strings::default();
    for image in images.bytes().chunks_exact(height * width * channels * size) {
        let (mut file, mut samples) = (Vec::new(), image.to_vec());
        samples.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        let mut encoder = Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(colour);
        encoder.set_depth(depth);
        encoder.set_compression(compression);
        let written = encoder.write_header().and_then(|mut writer| {
            writer.write_image_data(&samples)?;
            writer.finish()
        });
        written.map_err(|cause| error!(Internal, "the image cannot be encoded: {cause}"))?;
        files.push(&file);
    }
    cx.outputs([Tensor::from_strings(batch, files)?])
}
