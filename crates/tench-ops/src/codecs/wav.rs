//! WAV files of 16-bit samples.

use tench_tensor::byte_size;

use crate::host::integer;
use crate::prelude::*;
use crate::strings::{check_growth, quoted, scalar_text, text_scalar};

pub(super) const OPS: &[Op] = &[Op::host("DecodeWav", decode), Op::host("EncodeWav", encode)];

const FULL_SCALE: f32 = 32768.0;
const PCM: u32 = 1;

fn little_endian(bytes: &[u8]) -> u32 {
    bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte))
}

/// The bodies of the format chunk and the data chunk.
fn chunks(file: &[u8]) -> Result<[&[u8]; 2]> {
    let is_wave = file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WAVE");
    ensure!(is_wave, "expected the bytes of a WAV file, got {}", quoted(file));
    let (mut rest, mut format, mut data) = (&file[12..], None, None);
    while let Some((header, after)) = rest.split_first_chunk::<8>() {
        let (name, size) = (&header[..4], little_endian(&header[4..]) as usize);
        let Some((body, after)) = after.split_at_checked(size) else {
            ensure!(
                name != b"data",
                "the WAV file has {} of its {size} bytes of samples",
                after.len()
            );
            break;
        };
        match name {
            b"fmt " => format = format.or(Some(body)),
            b"data" => ensure!(data.replace(body).is_none(), "the WAV file has two data chunks"),
            _ => {}
        }
        // A chunk of an odd size should be followed by a zero, but not every writer adds it.
        rest = after.strip_prefix(&[0]).filter(|_| size % 2 == 1).unwrap_or(after);
    }
    let missing = || error!(InvalidArgument, "the WAV file lacks its format or its data");
    format.zip(data).map(Into::into).ok_or_else(missing)
}

fn decode(cx: &mut Host) -> Result<Tensors> {
    let [contents] = cx.inputs()?;
    let [format, data] = chunks(scalar_text("contents", &contents)?)?;
    ensure!(matches!(format.len(), 16 | 18), "the WAV file's format is not plain PCM");
    let [coding, channels, rate, byte_rate, block, bits] =
        [0..2, 2..4, 4..8, 8..12, 12..14, 14..16].map(|range| little_endian(&format[range]));
    ensure!(
        (coding, bits) == (PCM, 16),
        "a WAV file must hold 16-bit PCM, got {bits} bits in format {coding}"
    );
    let consistent = channels > 0 && block == 2 * channels && byte_rate == block.wrapping_mul(rate);
    ensure!(consistent, "the WAV file's header contradicts itself");
    let frames = data.chunks_exact(block as usize);
    let size = |name, found: usize| match cx.attr_or(name, -1i64)? {
        -1 => Ok(found),
        size @ 0.. => Ok(size as usize),
        size => Err(error!(InvalidArgument, "{name} must be at least -1, got {size}")),
    };
    let shape =
        [size("desired_samples", frames.len())?, size("desired_channels", channels as usize)?];
    check_growth(byte_size(DType::F32, &shape)?)?;
    let mut audio = Tensor::zeros(DType::F32, &shape)?;
    for (row, frame) in audio.as_mut_slice::<f32>()?.chunks_exact_mut(shape[1].max(1)).zip(frames) {
        let samples = frame.as_chunks().0;
        for (channel, to) in row.iter_mut().enumerate() {
            *to =
                f32::from(i16::from_le_bytes(samples[channel.min(samples.len() - 1)])) / FULL_SCALE;
        }
    }
    cx.outputs([audio, Tensor::scalar(rate as i32)])
}

fn encode(cx: &mut Host) -> Result<Tensors> {
    let [audio, rate] = cx.inputs()?;
    let (&[_, channels @ 1..=0xFFFF], rate) = (audio.shape(), integer("sample_rate", &rate)?)
    else {
        bail!(InvalidArgument, "audio must be a matrix with 1 to 65535 channels, got {audio:?}");
    };
    ensure!(rate > 0, "sample_rate must be positive, got {rate}");
    check_growth(2 * audio.len())?;
    let (size, rate, channels) = (2 * audio.len() as u32, rate as u32, channels as u32);
    let name = |name: &[u8; 4]| u32::from_le_bytes(*name);
    let riff = [name(b"RIFF"), size + 36, name(b"WAVE"), name(b"fmt "), 16];
    let format = [
        channels << 16 | PCM,
        rate,
        rate.wrapping_mul(2 * channels),
        16 << 16 | (2 * channels) & 0xFFFF,
    ];
    let header = riff.into_iter().chain(format).chain([name(b"data"), size]);
    let samples = audio.as_slice::<f32>()?.iter().map(|x| (x * FULL_SCALE).round() as i16);
    let file = header.flat_map(u32::to_le_bytes).chain(samples.flat_map(i16::to_le_bytes));
    cx.outputs([text_scalar(&Vec::from_iter(file))?])
}
