//! The layers of neural networks, and their gradients.

mod activations;
mod convolutions;
mod normalisations;
mod patches;
mod pools;
mod recurrent;
mod recurrent_gradients;
mod resize;
mod sliding;
mod softmax;
mod tiled_pools;

use crate::Op;

pub(crate) const FAMILIES: &[&[Op]] = &[
    activations::OPS,
    convolutions::OPS,
    normalisations::OPS,
    patches::OPS,
    pools::OPS,
    recurrent::OPS,
    recurrent_gradients::OPS,
    resize::OPS,
    softmax::OPS,
];
