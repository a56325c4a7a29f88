//! Users' values. An input starts with three bytes: the reader, the dtype and the shape to ask for.

use std::fs;

use tench_tensor::{DType, Tensor};
use tench_values::files::{self, Target, npy};

use crate::work;

// The command is no library, so its parser is compiled here too.
#[path = "../../../crates/tench-cli/src/saved_model_cli/example.rs"]
mod example;
#[path = "../../../crates/tench-cli/src/saved_model_cli/literal.rs"]
mod literal;

const SHAPES: &[&[Option<usize>]] = &[&[], &[None], &[None, Some(2)], &[None, Some(2), None]];

fn target(dtype: u8, shape: u8) -> Target<'static> {
    let dtype = DType::ALL.get(usize::from(dtype) % (DType::ALL.len() + 1)).copied();
    Target { name: "x", dtype, shape: SHAPES.get(usize::from(shape) % 5).copied() }
}

fn read_file(name: &str, key: &str, content: &[u8], target: &Target) {
    let value = format!("{}{key}", work::scratch_file(name, content).display());
    let _ = files::read(&value, target, &mut Vec::new());
}

pub fn read_numpy(input: &[u8]) {
    let Some((&[reader, dtype, shape], mut file)) = input.split_first_chunk() else { return };
    let target = target(dtype, shape);
    match reader % 3 {
        0 => {
            let array = npy::read(&mut file, target.dtype);
            let _ =
                array.and_then(|x| tench_values::convert(x, target.dtype.unwrap_or(DType::F32)));
        }
        1 => read_file("a.npz", "", file, &target),
        _ => read_file("a.npz", "[fortran]", file, &target),
    }
}

pub fn numpy_seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let types = ["<f4", ">f8", "<f2", ">i2", "|u1", "<i8", "|b1", ">c8", "|S3", "<U2", ">U1", "|O"];
    for (number, descr) in types.iter().enumerate() {
        for (order, shape) in [("False", "(2,)"), ("True", "(2, 3)"), ("False", "()")] {
            let header =
                format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
            let start = [&[0, number as u8, 0][..], b"\x93NUMPY\x01\x00", &[header.len() as u8, 0]];
            seeds.push([start.concat(), header.into(), b"a\0\0\0".repeat(12)].concat());
        }
    }
    let mut stored = std::io::Cursor::new(Vec::new());
    files::npz::Archive::new(&[("x", Tensor::scalar(1.5f32))]).unwrap().write(&mut stored).unwrap();
    let archives = work::fixtures("npz").into_iter().map(|file| fs::read(file).unwrap());
    for archive in archives.chain([stored.into_inner()]) {
        seeds.extend([1, 2].map(|reader| [&[reader, 0, 0], &archive[..]].concat()));
    }
    seeds
}

pub fn read_text(input: &[u8]) {
    let Some((&[reader, dtype, shape], text)) = input.split_first_chunk() else { return };
    let target = target(dtype, shape);
    match reader % 4 {
        0 => read_file("a.json", "", text, &target),
        1 => read_file("a.csv", "", text, &target),
        2 => read_file("a.csv", "[b]", text, &target),
        _ => {
            let text = String::from_utf8_lossy(text);
            for (_, literal) in literal::assignments(&text).unwrap_or_default() {
                let _ = literal.to_tensor(target.dtype);
                let _ = example::serialize_all(&literal);
            }
        }
    }
}

pub fn text_seeds() -> Vec<Vec<u8>> {
    let texts: &[(u8, &[u8])] = &[
        (0, b"[[1, -2.5e3], [NaN, -Infinity]]"),
        (0, br#"["a\n\u00e9\ud83d\ude00", {"b64": "AAE="}]"#),
        (0, b"\xEF\xBB\xBF[true, false, null]"),
        (0, b"\xFF\xFE[\x001\x00]\x00"),
        (1, b"A title\r\n\r\na;b\r\n1,5;2\r\n;\r\n\"3\";nan\r\n"),
        (1, b",a,x\n0,1,2\n1,inf,True\n"),
        (1, b"sep=|\n1|2\n3|4"),
        (1, b"# a b\n1\t\"1,000.5\"\n"),
        (2, b"a,b\n\"x, \"\"y\"\"\",2\n"),
        (3, br#"x=[[1, 2.5], (True, -4)];y=np.ones((2, 3), dtype=np.int32);z=[np.zeros(2)]"#),
        (3, br#"x=[{"a": [1], 'b': [b'\x00', "\u00e9\n"], "c": [1.5]}]"#),
    ];
    let with_dtypes = |&(reader, text): &'static (u8, &[u8])| {
        (0..=DType::ALL.len() as u8).map(move |dtype| [&[reader, dtype, dtype], text].concat())
    };
    texts.iter().flat_map(with_dtypes).collect()
}
