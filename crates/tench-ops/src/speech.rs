//! The spectrogram and the cepstral coefficients that keyword-spotting models start with.

use std::f64::consts::{PI, TAU};

use tench_numerics::converted;
use tench_numerics::fourier::{Fourier, Kind};
use tench_tensor::Complex64;

use crate::Kernel;
use crate::host::integer;
use crate::prelude::*;

pub(crate) const OPS: &[Op] = &[Op::built("AudioSpectrogram", spectrogram), Op::host("Mfcc", mfcc)];

/// Keeps the logarithm of a silent band finite.
const SILENCE: f64 = 1e-12;

/// Models use some tens of bands.
const MAX_BANDS: usize = 1 << 12;

fn spectrogram(cx: &Setup) -> Result<Kernel> {
    let (window, stride): (usize, usize) = (cx.attr("window_size")?, cx.attr("stride")?);
    ensure!(window > 1, "window_size must be 2 or more, got {window}");
    ensure!(stride > 0, "stride must be positive");
    let is_squared = cx.attr_or("magnitude_squared", false)?;
    let (fourier, length) = (Fourier::new(Kind::RealForward), window.next_power_of_two());
    Ok(Box::new(move |cx| {
        let [audio] = cx.inputs()?;
        let &[samples, channels] = audio.shape() else {
            bail!(InvalidArgument, "the input must be [samples, channels], got {audio:?}");
        };
        let count = samples.checked_sub(window).map_or(0, |rest| rest / stride + 1);
        let mut result = Tensor::for_overwrite(DType::F32, &[channels, count, length / 2 + 1])?;
        if result.is_empty() {
            return cx.outputs([result]);
        }
        let hann = |i| 0.5 - 0.5 * (TAU * i as f64 / window as f64).cos();
        let (taper, audio) = (Vec::from_iter((0..window).map(hann)), audio.as_slice::<f32>()?);
        let mut frames = Tensor::for_overwrite(DType::F64, &[channels * count, window])?;
        for (index, frame) in frames.as_mut_slice::<f64>()?.chunks_exact_mut(window).enumerate() {
            let first = index % count * stride * channels + index / count;
            let tapered = audio[first..].iter().step_by(channels).zip(&taper);
            frame.iter_mut().zip(tapered).for_each(|(y, (&x, weight))| *y = f64::from(x) * weight);
        }
        let spectra = fourier.transform(&frames, &[(1, length)])?;
        for (y, z) in result.as_mut_slice::<f32>()?.iter_mut().zip(spectra.as_slice::<Complex64>()?)
        {
            *y = if is_squared { z.norm_sqr() } else { z.norm_sqr().sqrt() } as f32;
        }
        cx.outputs([result])
    }))
}

/// Triangular filters, evenly spaced in mels. For each bin in use: its number, the band that rises
/// there, and the share of it that goes to the band before.
fn mel_filters(
    [lowest, highest]: [f64; 2],
    bands: usize,
    bin_width: f64,
) -> impl Iterator<Item = (usize, usize, f64)> {
    let mel = |hertz: f64| (hertz / 700.0).ln_1p();
    let spacing = (mel(highest) - mel(lowest)) / (bands + 1) as f64;
    ((1.5 + lowest / bin_width) as usize..=(highest / bin_width) as usize).map(move |bin| {
        let place = (mel(bin as f64 * bin_width) - mel(lowest)) / spacing;
        let band = (place as usize).min(bands);
        (bin, band, (band + 1) as f64 - place)
    })
}

fn mfcc(cx: &mut Host) -> Result<Tensors> {
    let [powers, rate] = cx.inputs()?;
    let &[channels, frames, bins @ 2..=usize::MAX] = powers.shape() else {
        bail!(InvalidArgument, "expected [channels, frames, 2 or more bins], got {powers:?}");
    };
    let rate = integer("sample_rate", &rate)?;
    ensure!(rate > 0, "sample_rate must be positive, got {rate}");
    let lowest = cx.attr_or("lower_frequency_limit", 20.0)?;
    let highest = cx.attr_or("upper_frequency_limit", 4000.0)?;
    ensure!(0.0 <= lowest && lowest < highest, "{lowest}..{highest} is no range of frequencies");
    let bands: usize = cx.attr_or("filterbank_channel_count", 40)?;
    let count: usize = cx.attr_or("dct_coefficient_count", 13)?;
    ensure!(bands <= MAX_BANDS, "{bands} filterbank channels are over the limit of {MAX_BANDS}");
    ensure!(
        (1..=bands).contains(&count),
        "dct_coefficient_count must be 1 to {bands}, got {count}"
    );

    let mut result = Tensor::zeros(DType::F64, &[channels, frames, count])?;
    let bin_width = 0.5 * rate as f64 / (bins - 1) as f64;
    // TensorFlow leaves zeros where the filters reach past the spectrum.
    if !result.is_empty() && highest / bin_width < bins as f64 {
        let filters = Vec::from_iter(mel_filters([lowest, highest], bands, bin_width));
        let angle = |i: usize| (i / bands) as f64 * PI / bands as f64 * ((i % bands) as f64 + 0.5);
        let cosine = |i| (2.0 / bands as f64).sqrt() * angle(i).cos();
        let cosines = Vec::from_iter((0..count * bands).map(cosine));
        // The first and the last sum catch what lies outside all bands.
        let mut sums = vec![0.0; bands + 2];
        let targets = result.as_mut_slice::<f64>()?.chunks_exact_mut(count);
        for (frame, target) in powers.as_slice::<f32>()?.chunks_exact(bins).zip(targets) {
            sums.fill(0.0);
            for &(bin, band, share) in &filters {
                let size = f64::from(frame[bin]).sqrt();
                sums[band] += size * share;
                sums[band + 1] += size - size * share;
            }
            sums.iter_mut().for_each(|sum| *sum = if *sum < SILENCE { SILENCE } else { *sum }.ln());
            for (y, row) in target.iter_mut().zip(cosines.chunks_exact(bands)) {
                *y = row.iter().zip(&sums[1..]).map(|(cosine, log)| cosine * log).sum();
            }
        }
    }
    cx.outputs([converted(&result, DType::F32)?])
}
