//! What no recorded answer can show about files: round trips, and damage.

use tench_tensor::{Strings, Tensor};

use crate::case::{Case, tensor};
use crate::lower::on_host;

#[test]
fn an_encoded_png_decodes_to_its_pixels() {
    for (dtype, image) in [("uint8", "[1,2,3] 1 2 3 4 5 255"), ("uint16", "[2,1,2] 1 256 3 65535")]
    {
        let image = [tensor(&format!("{dtype}{image}"))];
        let file = on_host("EncodePng", &image).unwrap();
        assert_eq!(on_host(&format!("DecodePng dtype={dtype}"), &file).unwrap(), image);
    }
}

/// Any answer or error will do, but not a panic.
#[test]
fn damaged_files_do_not_panic() {
    let tables = [
        include_str!("cases/images.txt"),
        include_str!("cases/sounds.txt"),
        include_str!("cases/examples.txt"),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for line in tables.iter().flat_map(|table| table.lines()) {
        let Case { head, mut inputs, .. } = Case::parse(line, String::new());
        let original = inputs[0].clone();
        let Some(files) = original.strings().ok().filter(|files| !files.bytes().is_empty()) else {
            continue;
        };
        for _ in 0..30 {
            let mut damage = |file: &[u8]| {
                let mut file = file.to_vec();
                if let Some(at) = random.choice(0..file.len()) {
                    // Small steps keep a damaged size small, and the test quick.
                    file[at] = file[at].wrapping_add(random.u8(1..4)) ^ (random.u8(0..2) << 4);
                }
                file
            };
            let damaged: Strings = files.iter().map(&mut damage).collect();
            inputs[0] = Tensor::from_strings(original.shape(), damaged).unwrap();
            let _ = on_host(head, &inputs);
        }
    }
}

#[test]
fn a_progressive_jpeg_has_the_pixels_of_a_baseline_one() {
    let mut random = fastrand::Rng::with_seed(2);
    for shape in [[1, 1, 3], [23, 40, 3], [9, 17, 1]] {
        let pixels = Vec::from_iter((0..shape.iter().product()).map(|_: usize| random.u8(..)));
        let image = [Tensor::from_slice(&shape, &pixels).unwrap()];
        let decoded = |head| on_host("DecodeJpeg", &on_host(head, &image).unwrap()).unwrap();
        assert_eq!(decoded("EncodeJpeg progressive=true"), decoded("EncodeJpeg"));
    }
}
