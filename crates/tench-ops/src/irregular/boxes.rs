//! Non-max suppression: keeping the best boxes that do not overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::kit::*;

pub(super) const OPS: &[Op] = &[
    Op::host("NonMaxSuppression", |cx| suppress(cx, 1)),
    Op::host("NonMaxSuppressionV2", |cx| suppress(cx, 2)),
    Op::host("NonMaxSuppressionV3", |cx| suppress(cx, 3)),
    Op::host("NonMaxSuppressionV4", |cx| suppress(cx, 4)),
    Op::host("NonMaxSuppressionV5", |cx| suppress(cx, 5)),
    Op::host("NonMaxSuppressionWithOverlaps", suppress_by_overlaps),
    Op::host("CombinedNonMaxSuppression", suppress_batch),
];

/// Two opposite corners, as `[y, x, y, x]`.
type Corners = [f32; 4];

/// The area of the intersection over that of the union.
fn overlap(a: &Corners, b: &Corners) -> f32 {
    let ordered = |&[y0, x0, y1, x1]: &Corners| [y0.min(y1), x0.min(x1), y0.max(y1), x0.max(x1)];
    let area =
        |[top, left, bottom, right]: Corners| (bottom - top).max(0.0) * (right - left).max(0.0);
    let (a, b) = (ordered(a), ordered(b));
    if area(a) <= 0.0 || area(b) <= 0.0 {
        return 0.0;
    }
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    shared / (area(a) + area(b) - shared)
}

/// Orders as the score does.
fn rank(score: f32) -> i32 {
    let bits = (score + 0.0).to_bits() as i32;
    if bits < 0 { bits ^ i32::MAX } else { bits }
}

struct Limits {
    count: usize,
    overlap: f32,
    score: f32,
    /// If positive, an overlap lowers a box's score instead of ruling the box out.
    sigma: f32,
}

#[derive(Clone, Copy)]
struct Kept {
    number: usize,
    score: f32,
}

impl Limits {
    /// The best boxes first. Of equal ones, the earlier wins.
    fn select(
        &self,
        scores: impl Iterator<Item = f32>,
        overlap: &dyn Fn(usize, usize) -> f32,
    ) -> Vec<Kept> {
        // A candidate also has its score's bits, and how many kept boxes it has been weighed against.
        let candidate =
            |number, score: f32, seen| (rank(score), Reverse(number), score.to_bits(), seen);
        let passing = scores.enumerate().filter(|&(_, score)| score > self.score);
        let mut queue = BinaryHeap::from_iter(passing.map(|(at, score)| candidate(at, score, 0)));
        let mut kept: Vec<Kept> = Vec::new();
        while kept.len() < self.count
            && let Some((_, Reverse(number), bits, seen)) = queue.pop()
        {
            let mut overlaps = kept[seen..].iter().rev().map(|other| overlap(number, other.number));
            let score = f32::from_bits(bits);
            if self.sigma > 0.0 {
                let scale = -0.5 / self.sigma;
                let lowered = overlaps.try_fold(score, |score, x| {
                    Some(score * (scale * x * x).exp()).filter(|&score| score > self.score)
                });
                if lowered != Some(score) {
                    queue.extend(lowered.map(|score| candidate(number, score, kept.len())));
                    continue;
                }
            } else if !overlaps.all(|x| x <= self.overlap) {
                continue;
            }
            kept.push(Kept { number, score });
        }
        kept
    }
}

fn fraction(threshold: f32) -> Result<f32> {
    ensure!((0.0..=1.0).contains(&threshold), "iou_threshold must be in [0, 1], got {threshold}");
    Ok(threshold)
}

fn suppress(cx: &mut Host, version: usize) -> Result<Tensors> {
    let (inputs, expected) = (cx.all_inputs(), [3, 4, 5, 5, 6][version - 1]);
    ensure!(inputs.len() == expected, "expected {expected} inputs, got {}", inputs.len());
    let [count, _] = sizes("the boxes", &inputs[0])?;
    expect_shape("the boxes", &inputs[0], &[count, 4])?;
    expect_shape("the scores", &inputs[1], &[count])?;
    let optional =
        |at: usize, name, default| inputs.get(at).map_or(Ok(default), |x| float(name, x));
    let limits = Limits {
        count: size("max_output_size", &inputs[2])?,
        overlap: fraction(optional(3, "iou_threshold", cx.attr_or("iou_threshold", 0.5)?)?)?,
        score: optional(4, "score_threshold", f32::MIN)?,
        sigma: optional(5, "soft_nms_sigma", 0.0)?,
    };
    ensure!(limits.sigma >= 0.0, "soft_nms_sigma must not be negative, got {}", limits.sigma);
    let (boxes, scores) = (converted(&inputs[0], DType::F32)?, converted(&inputs[1], DType::F32)?);
    let boxes: &[Corners] = boxes.as_slice()?.as_chunks().0;
    let kept =
        limits.select(scores.as_slice()?.iter().copied(), &|a, b| overlap(&boxes[a], &boxes[b]));

    let length =
        if cx.attr_or("pad_to_max_output_size", false)? { limits.count } else { kept.len() };
    let (mut numbers, mut scores) = (repeated(0, length)?, repeated(0.0, length)?);
    for (place, kept) in kept.iter().enumerate() {
        (numbers[place], scores[place]) = (kept.number as i32, kept.score);
    }
    let mut outputs = cx.outputs([vector(&numbers)?])?;
    if version == 5 {
        outputs.push(converted(&vector(&scores)?, inputs[1].dtype())?);
    }
    outputs.extend((version >= 4).then(|| Tensor::scalar(kept.len() as i32)));
    Ok(outputs)
}

fn suppress_by_overlaps(cx: &mut Host) -> Result<Tensors> {
    let [overlaps, scores, most, overlap, score] = cx.inputs()?;
    let [count] = sizes("the scores", &scores)?;
    expect_shape("the overlaps", &overlaps, &[count, count])?;
    let limits = Limits {
        count: size("max_output_size", &most)?,
        overlap: float("overlap_threshold", &overlap)?,
        score: float("score_threshold", &score)?,
        sigma: 0.0,
    };
    let overlaps = overlaps.as_slice::<f32>()?;
    let kept = limits.select(scores.as_slice()?.iter().copied(), &|a, b| overlaps[a * count + b]);
    cx.outputs([vector(&Vec::from_iter(kept.iter().map(|kept| kept.number as i32)))?])
}

/// Suppresses within each class of each image, and then keeps the image's best.
fn suppress_batch(cx: &mut Host) -> Result<Tensors> {
    let [boxes, scores, per_class, total, iou, score] = cx.inputs()?;
    let [images, count, classes] = sizes("the scores", &scores)?;
    let shapes_per_box = if sizes::<4>("the boxes", &boxes)?[2] == 1 { 1 } else { classes };
    expect_shape("the boxes", &boxes, &[images, count, shapes_per_box, 4])?;
    let limits = Limits {
        count: size("max_output_size_per_class", &per_class)?,
        overlap: fraction(float("iou_threshold", &iou)?)?,
        score: float("score_threshold", &score)?,
        sigma: 0.0,
    };
    let mut total = size("max_total_size", &total)?;
    ensure!(limits.count > 0 && total > 0, "the maximum sizes must be positive");
    if cx.attr_or("pad_per_class", false)? {
        total = total.min(limits.count.saturating_mul(classes));
    }
    let (low, high) =
        if cx.attr_or("clip_boxes", true)? { (0.0, 1.0) } else { (-f32::INFINITY, f32::INFINITY) };
    let (boxes, scores): (&[Corners], &[f32]) =
        (boxes.as_slice()?.as_chunks().0, scores.as_slice()?);
    let places = element_count(&[images, total])?;
    let (mut best_boxes, mut valid) = (repeated([0.0; 4], places)?, repeated(0, images)?);
    let (mut best_scores, mut best_classes) = (repeated(0.0, places)?, repeated(0.0, places)?);
    for image in (0..images).take(scores.len()) {
        let corners = |number: usize, class: usize| {
            &boxes[(image * count + number) * shapes_per_box + class.min(shapes_per_box - 1)]
        };
        let mut found = Vec::new();
        for class in 0..classes {
            let scores =
                (0..count).map(|number| scores[(image * count + number) * classes + class]);
            let kept = limits.select(scores, &|a, b| overlap(corners(a, class), corners(b, class)));
            found.extend(kept.into_iter().map(|kept| (kept, class)));
        }
        found.sort_by_key(|(kept, _)| Reverse(rank(kept.score)));
        found.truncate(total);
        valid[image] = found.len() as i32;
        for (place, (kept, class)) in (image * total..).zip(found) {
            best_boxes[place] = corners(kept.number, class).map(|x| x.clamp(low, high));
            (best_scores[place], best_classes[place]) = (kept.score, class as f32);
        }
    }
    cx.outputs([
        Tensor::from_slice(&[images, total, 4], best_boxes.as_flattened())?,
        Tensor::from_slice(&[images, total], &best_scores)?,
        Tensor::from_slice(&[images, total], &best_classes)?,
        vector(&valid)?,
    ])
}
