//! Baseline and progressive JPEG files, to the same bytes as TensorFlow's libjpeg-turbo gives.
//!
//! The standard leaves the rounding of the transform and the upsampling of colour open, so another
//! decoder gives a model other pixels than those that it was tested on.

mod blocks;
mod codes;
mod entropy;
mod idct;
mod markers;
mod pixels;
mod write;

pub(super) use write::encode;

use crate::prelude::*;

pub(super) struct Options {
    /// Zero for as many as the file has.
    channels: usize,
    /// The side, in pixels, that a block of 8 shrinks to.
    block: usize,
    accurate: bool,
    smooth_colour: bool,
    allows_truncation: bool,
    /// Top, left, height and width.
    window: Option<[usize; 4]>,
}

impl Options {
    pub fn of(cx: &Setup, channels: usize, window: Option<&Tensor>) -> Result<Options> {
        let ratio = cx.attr_or("ratio", 1usize)?;
        ensure!(matches!(ratio, 1 | 2 | 4 | 8), "ratio must be 1, 2, 4 or 8, got {ratio}");
        let accurate = match cx.attr_or("dct_method", "")? {
            "" | "INTEGER_FAST" => false,
            "INTEGER_ACCURATE" => true,
            other => bail!(
                InvalidArgument,
                "dct_method must be INTEGER_FAST or INTEGER_ACCURATE, got '{other}'"
            ),
        };
        let read_window = |window: &Tensor| match (window.rank(), window.as_slice::<i32>()?) {
            (1, &[top @ (0..), left @ (0..), height @ (1..), width @ (1..)]) => {
                Ok([top, left, height, width].map(|x| x as usize))
            }
            (_, given) => Err(error!(
                InvalidArgument,
                "crop_window must be [y, x, height, width], got {given:?}"
            )),
        };
        Ok(Options {
            channels,
            block: 8 / ratio,
            accurate,
            smooth_colour: cx.attr_or("fancy_upscaling", true)?,
            allows_truncation: cx.attr_or("try_recover_truncated", false)?,
            window: window.map(read_window).transpose()?,
        })
    }
}

pub(super) fn decode(file: &[u8], options: &Options) -> Result<Tensor> {
    let frame = markers::read(
        file,
        markers::Extent::Scans { allows_truncation: options.allows_truncation },
    )?;
    pixels::render(&frame, options)
}

pub(super) fn shape(file: &[u8]) -> Result<[usize; 3]> {
    let frame = markers::read(file, markers::Extent::Header)?;
    Ok([frame.size[0], frame.size[1], frame.components.len()])
}
