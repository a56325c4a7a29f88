//! Random crops that cover enough of an object, as image augmentation takes them.

use tench_numerics::converted;
use tench_numerics::random::Draws;

use super::samples::Reserve;
use super::sequence::NodeSequence;
use super::stateless::from_seed;
use crate::Kernel;
use crate::host::integers;
use crate::prelude::*;

pub(super) const OPS: &[Op] = &[
    Op::built("SampleDistortedBoundingBox", seeded),
    Op::built("SampleDistortedBoundingBoxV2", seeded),
    Op::host("StatelessSampleDistortedBoundingBox", |cx| {
        let [inputs @ .., seed] = cx.inputs::<4>()?;
        sample(cx, &inputs, &|_| from_seed(&seed))
    }),
];

/// Far more than any crop needs, and few enough to end soon when no crop is possible.
const MAX_ATTEMPTS: usize = 1 << 24;

/// A rectangle of pixels. Each pair is a row and a column.
#[derive(Clone, Copy)]
struct Patch {
    start: [i64; 2],
    end: [i64; 2],
}

impl Patch {
    fn side(self, axis: usize) -> i64 {
        self.end[axis] - self.start[axis]
    }

    fn area(self) -> f32 {
        (self.side(0) * self.side(1)) as f32
    }

    fn covers(self, object: Patch, least: f32) -> bool {
        let shared = |at: usize| {
            (self.end[at].min(object.end[at]) - self.start[at].max(object.start[at])).max(0)
        };
        object.area() >= 1.0 && (shared(0) * shared(1)) as f32 / object.area() >= least
    }
}

/// A crop whose width is `aspect` times its height, and whose share of the image is in `shares`.
/// The roundings are TensorFlow's, since they decide how many numbers are drawn.
fn attempt(draws: &mut Draws, image: [i64; 2], shares: [f32; 2], aspect: f32) -> Option<Patch> {
    if image.contains(&0) || shares[0] > shares[1] {
        return None;
    }
    let [least, most] = shares.map(|share| share * image[1] as f32 * image[0] as f32);
    let height_for = |area: f32| (area / aspect).sqrt().round_ties_even() as i32 as i64;
    let width = |height: i64| (height as f32 * aspect).round_ties_even() as i32 as i64;
    let area = |height: i64| (height * width(height)) as f32;
    let mut tallest = height_for(most);
    if width(tallest) > image[1] {
        tallest = ((image[1] as f64 + 0.5 - f64::from(1e-7f32)) / f64::from(aspect)) as i32 as i64;
        tallest -= i64::from(width(tallest) > image[1]);
    }
    tallest = tallest.min(image[0]);
    let mut height = height_for(least).min(tallest);
    if height < tallest {
        height += i64::from(draws.below((tallest - height + 1) as u32));
    }
    height += i64::from(area(height) < least);
    height -= i64::from(area(height) > most);
    let size = [height, width(height)];
    let fits = (0..2).all(|axis| (1..=image[axis]).contains(&size[axis]));
    if !fits || !(least..=most).contains(&area(height)) {
        return None;
    }
    let start = [0, 1].map(|axis| match image[axis] - size[axis] {
        0 => 0,
        room => draws.below(room as u32).into(),
    });
    Some(Patch { start, end: [0, 1].map(|axis| start[axis] + size[axis]) })
}

fn range(cx: &Setup, name: &str, default: [f32; 2], limit: f32) -> Result<[f32; 2]> {
    match cx.attr_or(name, default.to_vec())?[..] {
        [low, high] if [low, high].iter().all(|&x| x > 0.0 && x <= limit) => Ok([low, high]),
        ref other => bail!(InvalidArgument, "{name} must be two of (0, {limit}], got {other:?}"),
    }
}

fn objects(cx: &Setup, boxes: &Tensor, whole: Patch) -> Result<Vec<Patch>> {
    let [_, _, 4] = boxes.shape() else {
        bail!(InvalidArgument, "bounding_boxes must have shape [batch, count, 4], got {boxes:?}");
    };
    let corners = boxes.as_slice::<f32>()?;
    if let Some(outside) = corners.iter().find(|x| !(0.0..=1.0).contains(*x)) {
        bail!(InvalidArgument, "the boxes' coordinates must be in [0, 1], got {outside}");
    }
    if corners.is_empty() {
        let allowed = cx.attr_or("use_image_if_no_bounding_boxes", false)?;
        ensure!(allowed, "there are no boxes, and use_image_if_no_bounding_boxes is not set");
        return Ok(vec![whole]);
    }
    let pixel = |corner: &[f32]| [0, 1].map(|at| (corner[at] * whole.end[at] as f32) as i64);
    Ok(corners.chunks(4).map(|x| Patch { start: pixel(&x[..2]), end: pixel(&x[2..]) }).collect())
}

fn seeded(cx: &Setup) -> Result<Kernel> {
    let sequence = NodeSequence::of(cx)?;
    Ok(Box::new(move |cx| sample(cx, cx.all_inputs(), &|blocks| sequence.reserve(blocks))))
}

fn sample(cx: &Host, inputs: &[Tensor], reserve: Reserve) -> Result<Tensors> {
    let (size, boxes, coverage) = match inputs {
        [size, boxes] => (size, boxes, cx.attr_or("min_object_covered", 0.1)?),
        [size, boxes, least] if least.rank() == 0 => (size, boxes, least.as_slice::<f32>()?[0]),
        _ => bail!(InvalidArgument, "expected a size, boxes and a scalar coverage, got {inputs:?}"),
    };
    ensure!(coverage >= 0.0, "min_object_covered must not be negative, got {coverage}");
    let sides = Vec::from_iter(integers("image_size", size)?);
    let valid = size.shape() == [3] && sides[..2].iter().all(|x| (0..i32::MAX.into()).contains(x));
    ensure!(valid, "image_size must be a height, a width and a depth, got {sides:?}");
    let whole = Patch { start: [0, 0], end: [sides[0], sides[1]] };
    let objects = objects(cx, boxes, whole)?;
    let [narrowest, widest] = range(cx, "aspect_ratio_range", [0.75, 1.33], f32::INFINITY)?;
    let shares = range(cx, "area_range", [0.05, 1.0], 1.0)?;
    let attempts = cx.attr_or("max_attempts", 100usize)?;
    ensure!(attempts > 0, "max_attempts must be positive");

    let mut draws = Draws::new(reserve(attempts as u128)?);
    let suitable = |_| {
        let aspect = draws.single() * (widest - narrowest) + narrowest;
        let crop = attempt(&mut draws, whole.end, shares, aspect)?;
        objects.iter().any(|&object| crop.covers(object, coverage)).then_some(crop)
    };
    let crop = (0..attempts.min(MAX_ATTEMPTS)).find_map(suitable).unwrap_or(whole);
    let triple = |values: [i64; 3]| converted(&Tensor::from_slice(&[3], &values)?, size.dtype());
    let scaled = |corner: [i64; 2]| [0, 1].map(|at| corner[at] as f32 / whole.end[at] as f32);
    cx.outputs([
        triple([crop.start[0], crop.start[1], 0])?,
        triple([crop.side(0), crop.side(1), -1])?,
        Tensor::from_slice(&[1, 1, 4], [crop.start, crop.end].map(scaled).as_flattened())?,
    ])
}
