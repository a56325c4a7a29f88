use tench_formats::proto::TensorProto;
use tench_formats::{DataType, text};
use tench_tensor::{Code, Complex32, Complex64, DType, Element, Result, Tensor, bf16, f16};

use crate::{assert_fails, strings};

fn vector(dtype: &str, size: i64, values: &str) -> Result<Tensor> {
    let source = format!("dtype: DT_{dtype} tensor_shape {{ dim {{ size: {size} }} }} {values}");
    text::parse::<TensorProto>(source.as_bytes())?.to_tensor()
}

fn of<T: Element>(values: [T; 3]) -> Tensor {
    Tensor::from_slice(&[3], &values).unwrap()
}

#[test]
fn lists_repeat_their_last_value() {
    let (narrow, wide) = (Complex32::new(1.0, 2.0), Complex64::new(3.0, 4.0));
    let cases = [
        ("FLOAT", "float_val: [1, 2.5]", of([1.0_f32, 2.5, 2.5])),
        ("FLOAT", "float_val: -0.0", of([-0.0_f32; 3])),
        ("FLOAT", "", of([0.0_f32; 3])),
        ("FLOAT_REF", "float_val: [1, 2, 3, 4]", of([1.0_f32, 2.0, 3.0])),
        ("DOUBLE", "double_val: 0.1", of([0.1; 3])),
        ("HALF", "half_val: 15360", of([f16::ONE; 3])),
        ("BFLOAT16", "half_val: 16256", of([bf16::ONE; 3])),
        ("INT8", "int_val: [-128, 1]", of([-128_i8, 1, 1])),
        ("UINT8", "int_val: 255", of([255_u8; 3])),
        ("INT16", "int_val: -300", of([-300_i16; 3])),
        ("UINT16", "int_val: 65535", of([u16::MAX; 3])),
        ("INT32", "int_val: [-1, 0]", of([-1, 0, 0])),
        ("UINT32", "uint32_val: 4294967295", of([u32::MAX; 3])),
        ("INT64", "int64_val: -9223372036854775808", of([i64::MIN; 3])),
        ("UINT64", "uint64_val: 18446744073709551615", of([u64::MAX; 3])),
        ("BOOL", "bool_val: [false, true]", of([false, true, true])),
        ("BOOL", r"tensor_content: '\0\2\1'", of([false, true, true])),
        ("COMPLEX64", "scomplex_val: [1, 2]", of([narrow; 3])),
        ("COMPLEX128", "dcomplex_val: [3, 4, 5]", of([wide; 3])),
        ("STRING", "string_val: ['a', 'b']", strings(&[b"a", b"b", b"b"])),
        ("STRING", "", strings(&[b"", b"", b""])),
        ("STRING", r"tensor_content: '\2\0\1abc'", strings(&[b"ab", b"", b"c"])),
    ];
    for (dtype, values, expected) in cases {
        assert_eq!(vector(dtype, 3, values).unwrap(), expected, "{dtype} {values}");
        assert_eq!(TensorProto::from_tensor(&expected).unwrap().to_tensor().unwrap(), expected);
    }
    assert_eq!(vector("FLOAT", 0, "float_val: 1").unwrap().shape(), [0]);
}

#[test]
fn bad_tensors_are_refused_before_they_fill_memory() {
    let cases = [
        ("FLOAT", 2, "tensor_content: 'abcd'", Code::InvalidArgument, "needs 8 bytes, got 4"),
        ("FLOAT", -1, "", Code::InvalidArgument, "size -1"),
        ("FLOAT", 1 << 50, "", Code::ResourceExhausted, "over the limit"),
        ("FLOAT", 1 << 30, "float_val: 1", Code::ResourceExhausted, "over the limit"),
        ("STRING", 1 << 30, "", Code::ResourceExhausted, "over the limit"),
        ("STRING", 1 << 30, r"tensor_content: '\5a'", Code::InvalidArgument, "does not hold"),
        ("INT4", 1, "", Code::Unimplemented, "int4"),
        ("VARIANT", 1, "", Code::Unimplemented, "variant"),
        ("INVALID", 1, "", Code::InvalidArgument, "not set"),
    ];
    for (dtype, size, values, code, phrase) in cases {
        assert_fails(vector(dtype, size, values), code, phrase);
    }
}

#[test]
fn every_dtype_has_a_number() {
    for &dtype in DType::ALL {
        assert_eq!(DataType::from(dtype).dtype(), Ok(dtype));
    }
    assert_fails(DataType(77).dtype(), Code::Unimplemented, "77");
}
