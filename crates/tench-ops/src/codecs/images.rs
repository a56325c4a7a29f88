//! The image ops. As in TensorFlow, most decode any format that they recognise.

use super::{bmp, gif, jpeg, png};
use crate::host::sizes_as;
use crate::prelude::*;
use crate::strings::{quoted, scalar_text};

pub(super) const OPS: &[Op] = &[
    Op::host("DecodeImage", decode),
    Op::host("DecodeJpeg", decode),
    Op::host("DecodeAndCropJpeg", decode),
    Op::host("DecodePng", decode),
    Op::host("DecodeGif", decode),
    Op::host("DecodeBmp", decode),
    Op::host("ExtractJpegShape", jpeg_shape),
    Op::host("EncodeJpeg", jpeg::encode),
    Op::host("EncodeJpegVariableQuality", jpeg::encode),
    Op::host("EncodePng", png::encode),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Jpeg,
    Png,
    Gif,
    Bmp,
}

fn recognise(file: &[u8]) -> Result<Format> {
    Ok(match file {
        [0xFF, 0xD8, 0xFF, ..] => Format::Jpeg,
        [0x89, b'P', b'N', b'G', ..] => Format::Png,
        [b'G', b'I', b'F', b'8', ..] => Format::Gif,
        [b'B', b'M', ..] => Format::Bmp,
        _ if file.get(8..12) == Some(b"WEBP") => {
            bail!(Unimplemented, "WebP images are not supported")
        }
        _ if file.starts_with(b"\xFF\x0A") || file.get(4..8) == Some(b"JXL ") => {
            bail!(Unimplemented, "JPEG XL images are not supported")
        }
        _ => bail!(
            InvalidArgument,
            "expected the bytes of a JPEG, PNG, GIF or BMP file, got {}",
            quoted(file)
        ),
    })
}

fn decode(cx: &mut Host) -> Result<Tensors> {
    let [contents, window @ ..] = cx.all_inputs() else {
        bail!(InvalidArgument, "the input contents is missing");
    };
    let (file, op) = (scalar_text("contents", contents)?, cx.op.as_str());
    let format = recognise(file)?;
    let accepted = match op {
        "DecodeImage" => true,
        "DecodeAndCropJpeg" => format == Format::Jpeg,
        _ => (op == "DecodeBmp") == (format == Format::Bmp),
    };
    ensure!(accepted, "this op does not decode {format:?} files; DecodeImage does");
    let channels = cx.attr_or("channels", if op == "DecodeGif" { 3usize } else { 0 })?;
    let allowed: &[usize] = match format {
        Format::Jpeg => &[0, 1, 3],
        Format::Png => &[0, 1, 3, 4],
        Format::Gif => &[0, 3],
        Format::Bmp => &[0, 3, 4],
    };
    ensure!(
        allowed.contains(&channels),
        "channels must be in {allowed:?} for a {format:?} file, got {channels}"
    );
    let dtype = cx.attr_or("dtype", DType::U8)?;
    let animated = cx.attr_or("expand_animations", true)?;
    let image = match format {
        Format::Jpeg => jpeg::decode(file, &jpeg::Options::of(cx, channels, window.first())?)?,
        Format::Png => png::decode(file, channels, dtype != DType::U8)?,
        Format::Gif => gif::decode(file, animated)?,
        Format::Bmp => bmp::decode(file, channels)?,
    };
    let (frames, frame) = image.shape().split_at(image.rank() - 3);
    let count = frames.first().copied().unwrap_or(1);
    let keeps_frames =
        op == "DecodeGif" || op == "DecodeImage" && format == Format::Gif && animated;
    ensure!(keeps_frames || count == 1, "a GIF of {count} frames needs DecodeGif or DecodeImage");
    let shape = [&[count][..usize::from(keeps_frames)], frame].concat();
    cx.outputs([rescaled(image, dtype)?.reshaped(&shape)?])
}

fn rescaled(image: Tensor, dtype: DType) -> Result<Tensor> {
    fn map<A: tench_tensor::Element, B: tench_tensor::Element>(
        x: &Tensor,
        f: impl Fn(A) -> B,
    ) -> Result<Tensor> {
        Tensor::from_slice(x.shape(), &Vec::from_iter(x.as_slice()?.iter().copied().map(f)))
    }
    match (image.dtype(), dtype) {
        (from, to) if from == to => Ok(image),
        (DType::U8, DType::U16) => map(&image, |x: u8| u16::from(x) << 8),
        (DType::U8, DType::F32) => map(&image, |x: u8| f32::from(x) * (1.0 / 255.0)),
        (DType::U16, DType::F32) => map(&image, |x: u16| f32::from(x) * (1.0 / 65535.0)),
        _ => bail!(InvalidArgument, "dtype must be uint8, uint16 or float32, got {dtype}"),
    }
}

fn jpeg_shape(cx: &mut Host) -> Result<Tensors> {
    let [contents] = cx.inputs()?;
    let sizes = jpeg::shape(scalar_text("contents", &contents)?)?.map(|size| size as i64);
    cx.outputs([sizes_as(cx.attr_or("output_type", DType::I32)?, &[3], sizes.into_iter())?])
}
