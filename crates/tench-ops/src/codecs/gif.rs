//! GIF files. As in TensorFlow, each frame is drawn over the one before, whatever its disposal.

use gif::{DecodeOptions, DecodingError, MemoryLimit};

use super::{MAX_SAMPLES, check_image_size};
use crate::prelude::*;

/// `[frames, height, width, 3]`, where the largest frame sets the size.
pub(super) fn decode(file: &[u8], all_frames: bool) -> Result<Tensor> {
    let invalid =
        |cause: DecodingError| error!(InvalidArgument, "the GIF file is invalid: {cause}");
    let mut options = DecodeOptions::new();
    options.set_memory_limit(
        (MAX_SAMPLES as u64).try_into().map_or(MemoryLimit::Unlimited, MemoryLimit::Bytes),
    );
    let mut decoder = options.read_info(file).map_err(invalid)?;
    let global = decoder.global_palette().unwrap_or_default().to_vec();
    let (mut frames, mut height, mut width) = (Vec::new(), 0, 0);
    while let Some(frame) = decoder.read_next_frame().map_err(invalid)? {
        (height, width) = (height.max(frame.height.into()), width.max(frame.width.into()));
        if all_frames || frames.is_empty() {
            check_image_size(&[frames.len() + 1, height, width, 3])?;
            frames.push(frame.clone());
        }
    }
    ensure!(height * width > 0, "the GIF file holds no image");
    let shape = [frames.len(), height, width, 3];
    check_image_size(&shape)?;
    let mut images = Tensor::zeros(DType::U8, &shape)?;
    let (pixels, area) = (images.bytes_mut()?.as_chunks_mut::<3>().0, height * width);
    for (number, frame) in frames.iter().enumerate() {
        if number > 0 {
            pixels.copy_within((number - 1) * area..number * area, number * area);
        }
        let palette = frame.palette.as_deref().unwrap_or(&global).as_chunks::<3>().0;
        let canvas = pixels[number * area..][..area].chunks_exact_mut(width).skip(frame.top.into());
        for (row, indices) in canvas.zip(frame.buffer.chunks(usize::from(frame.width).max(1))) {
            for (pixel, &index) in row.iter_mut().skip(frame.left.into()).zip(indices) {
                match palette.get(usize::from(index)) {
                    _ if frame.transparent == Some(index) => {}
                    Some(&colour) => *pixel = colour,
                    None => bail!(InvalidArgument, "the GIF file's palette has no colour {index}"),
                }
            }
        }
    }
    Ok(images)
}
