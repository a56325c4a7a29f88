use std::io::Cursor;

use tench_tensor::{DType, Tensor};
use tench_values::files::{Target, json, npz};

use crate::{check, read_saved, target};

const ARRAYS: &[u8] = include_bytes!("../data/arrays.npz");
const ANY: Target = Target { name: "x", dtype: None, shape: None };

#[test]
fn arrays_that_numpy_saved() {
    let cases = [
        ("", Ok("[1.5, -2.0]")),
        ("[fortran]", Ok("[[[0, 1], [2, 3], [4, 5]], [[6, 7], [8, 9], [10, 11]]]")),
        ("[big_endian]", Ok("[1.5, -2.0]")),
        ("[big_complex]", Ok(r#"[{"real": 1.0, "imag": 2.0}]"#)),
        ("[half]", Ok("[0.5]")),
        ("[scalar]", Ok("18446744073709551615")),
        ("[empty]", Ok("[[], []]")),
        ("[bools]", Ok("[true, false]")),
        ("[unicode]", Ok(r#"[["a", "Ā"], ["", "日本"]]"#)),
        ("[big_unicode]", Ok(r#"["Āb", "c"]"#)),
        ("[bytes]", Ok(r#"["a\u0000b", {"b64": "/w=="}]"#)),
        ("[objects]", Err("pickled Python objects")),
        ("[structured]", Err("structured array")),
        ("[dates]", Err("M8[D]")),
        ("[absent]", Err(r#"pick one of ["x", "fortran""#)),
    ];
    for (key, expected) in cases {
        check(key, read_saved(&format!("a.npz{key}"), ARRAYS, &ANY).0, expected);
    }
    let unnamed = Target { name: "y", ..ANY };
    check("unnamed", read_saved("a.npz", ARRAYS, &unnamed).0, Err(r#"no array is named "y""#));
    let converted = read_saved("a.npz[big_endian]", ARRAYS, &target(DType::F32)).0;
    assert_eq!(converted, Tensor::from_slice(&[2], &[1.5f32, -2.0]));
}

fn npy(shape: &str, elements: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), elements].concat()
}

#[test]
fn damaged_files_are_named() {
    let cases: &[(&str, &[u8], Result<&str, &str>)] = &[
        ("a.npy", &npy("(2L,)", &[1, 2]), Ok("[1, 2]")),
        ("a.npy", &npy("(3,)", &[1, 2]), Err("a.npy: the file is cut short")),
        ("a.npy", &npy("(1,)", &[1, 2]), Err("more data follows")),
        ("a.npy", &npy("(-1,)", &[]), Err("header is damaged")),
        ("a.npy", &npy("(99999999999,)", &[]), Err("over the limit of 16 GiB")),
        ("a.npy", &npy("(2,)", &[])[..20], Err("header is damaged")),
        ("a.npy", b"", Err("it is empty")),
        ("a.npy", ARRAYS, Err("name it .npz")),
        ("a.npz", &ARRAYS[..ARRAYS.len() / 2], Err("DATA_LOSS")),
    ];
    for &(name, bytes, expected) in cases {
        check(expected, read_saved(name, bytes, &ANY).0, expected);
    }
}

fn archive(tensor: &Tensor) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    npz::Archive::new(&[("scope/out:0", tensor.clone())]).unwrap().write(&mut file).unwrap();
    file.into_inner()
}

#[test]
fn every_dtype_is_read_back_from_an_archive() {
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype <= DType::String) {
        let text = if dtype == DType::String { r#"[["", "long"]]"# } else { "[[0, 1]]" };
        let tensor = json::parse(text, Some(dtype)).unwrap();
        assert_eq!(read_saved("a.npz", &archive(&tensor), &target(dtype)).0, Ok(tensor));
    }
}

#[test]
fn a_flipped_bit_fails_the_checksum() {
    let mut bytes = archive(&Tensor::from_slice(&[4], b"data").unwrap());
    let at = bytes.windows(4).position(|window| window == b"data").unwrap();
    bytes[at] ^= 1;
    check("flipped", read_saved("a.npz", &bytes, &ANY).0, Err("DATA_LOSS"));
}

#[test]
fn a_string_that_numpy_would_shorten_is_refused() {
    let tensor = json::parse(r#"["a", "b\u0000"]"#, None).unwrap();
    let error = npz::Archive::new(&[("y", tensor)]).err().unwrap();
    assert!(error.message().contains(r#"last zero byte of "b\0" at [1]"#), "{error}");
}
