//! Uncompressed BMP files. As in TensorFlow, a palette is ignored.

use super::check_image_size;
use crate::prelude::*;

pub(super) fn decode(file: &[u8], channels: usize) -> Result<Tensor> {
    ensure!(file.len() >= 32, "a BMP file of {} bytes has no whole header", file.len());
    let field = |at: usize| i32::from_le_bytes(std::array::from_fn(|byte| file[at + byte]));
    let (start, width, height, depth) = (field(10), field(18), field(22), field(28) as u16 / 8);
    ensure!(matches!(depth, 1 | 3 | 4), "a BMP file must have 8, 24 or 32 bits a pixel");
    ensure!(width > 0 && height != 0, "the BMP file's size is {width} by {height}");
    let (depth, rows, width) = (usize::from(depth), height.unsigned_abs() as usize, width as usize);
    let shape = [rows, width, if channels == 0 { depth } else { channels }];
    check_image_size(&shape)?;
    let stride = (width * depth).next_multiple_of(4);
    let pixels = file.get(start as usize..).unwrap_or_default();
    ensure!(
        pixels.len() == stride * rows,
        "the BMP file has {} bytes of pixels, not {}",
        pixels.len(),
        stride * rows
    );
    let mut image = Tensor::for_overwrite(DType::U8, &shape)?;
    for (y, row) in image.bytes_mut()?.chunks_exact_mut(width * shape[2]).enumerate() {
        let source = &pixels[stride * if height < 0 { y } else { rows - 1 - y }..];
        for (to, from) in row.chunks_exact_mut(shape[2]).zip(source.chunks_exact(depth)) {
            let rgba = match *from {
                [blue, green, red, alpha] => [red, green, blue, alpha],
                [blue, green, red] => [red, green, blue, u8::MAX],
                _ => [from[0], from[0], from[0], u8::MAX],
            };
            to.copy_from_slice(&rgba[..shape[2]]);
        }
    }
    Ok(image)
}
