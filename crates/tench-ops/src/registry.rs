//! Finds ops by name.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::{
    Op, array, basic, codecs, composed, files, image, irregular, linalg, lists, math, nn,
    optimizers, parsing, quantize, random, signal, special, speech, state, strings, tables,
    variables,
};

const FAMILIES: &[&[&[Op]]] = &[
    &[basic::OPS, composed::OPS, state::critical_section::OPS, tables::OPS, variables::OPS],
    &[files::OPS, linalg::OPS, signal::OPS, special::OPS, speech::OPS],
    array::FAMILIES,
    image::FAMILIES,
    codecs::FAMILIES,
    irregular::FAMILIES,
    lists::FAMILIES,
    math::FAMILIES,
    nn::FAMILIES,
    optimizers::FAMILIES,
    parsing::FAMILIES,
    quantize::FAMILIES,
    random::FAMILIES,
    strings::FAMILIES,
];

pub fn all_ops() -> impl Iterator<Item = &'static Op> {
    FAMILIES.iter().copied().flatten().copied().flatten()
}

pub fn find_op(name: &str) -> Option<&'static Op> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Op>> =
        LazyLock::new(|| all_ops().map(|op| (op.name, op)).collect());
    BY_NAME.get(name).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_op_is_registered_twice() {
        let mut seen = std::collections::HashSet::new();
        for op in all_ops() {
            assert!(seen.insert(op.name), "{} is registered twice", op.name);
        }
    }
}
