//! The fields of TensorFlow's protobuf messages that tench reads. Decoding skips all others.
//!
//! A map is declared as its repeated entries and a `oneof` as optional fields, which is what they
//! are on the wire. A `Bytes` field that is declared `as` a message shares the input's memory and is
//! decoded only when it is needed.

use bytes::Bytes;
pub use prost::Message;
use tench_tensor::{Result, error};

/// Declares messages for prost, and describes their fields to the reader of the text form.
#[macro_export]
macro_rules! messages {
    ($($(#[$doc:meta])* $message:ident {
        $($(#[$field_doc:meta])* $number:literal $field:ident: $type:ty $(as $form:ident)?
            [$($wire:tt)+],)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        #[prost(skip_debug)]
        pub struct $message {
            $($(#[$field_doc])* #[prost($($wire)+, tag = $number)] pub $field: $type,)*
        }

        impl $crate::proto::Described for $message {
            const FORM: $crate::proto::Form = $crate::proto::Form::Message(|| {
                const FIELDS: &[$crate::proto::Field] = &[$($crate::proto::Field {
                    name: stringify!($field),
                    number: $number,
                    form: $crate::form_of!($($form,)? $type),
                },)*];
                FIELDS
            });
        }
    )*};
}

#[doc(hidden)]
#[macro_export]
macro_rules! form_of {
    ($type:ty $(, $unused:ty)?) => {
        <$type as $crate::proto::Described>::FORM
    };
}

mod example;
mod graph;
mod saved_model;
mod tensor;
pub mod tf2xla;

pub use example::*;
pub use graph::*;
pub use saved_model::*;
pub use tensor::*;

/// How a field's value is written in the text form.
#[derive(Clone, Copy)]
pub enum Form {
    Integer,
    Bool,
    Float,
    Double,
    String,
    DataType,
    /// The names of its values, which are numbered from 0.
    Enum(&'static [&'static str]),
    Message(fn() -> &'static [Field]),
}

pub struct Field {
    pub name: &'static str,
    pub number: u32,
    pub form: Form,
}

pub trait Described {
    const FORM: Form;
}

macro_rules! scalar_forms {
    ($($form:ident: $($type:ty),+;)+) => {
        $($(impl Described for $type {
            const FORM: Form = Form::$form;
        })+)+
    };
}

scalar_forms! {
    Integer: i32, i64, u32, u64;
    Bool: bool;
    Float: f32;
    Double: f64;
    String: String, Bytes;
    DataType: crate::DataType;
}

impl<T: Described> Described for Option<T> {
    const FORM: Form = T::FORM;
}

impl<T: Described> Described for Vec<T> {
    const FORM: Form = T::FORM;
}

/// Decodes a message that shares `bytes`. Bytes that are no such message give `DATA_LOSS`.
pub fn decode<M: Message + Default>(bytes: &Bytes) -> Result<M> {
    M::decode(bytes.clone()).map_err(|cause| error!(DataLoss, "truncated or corrupt ({cause})"))
}

/// Encodes a message, for a field that holds it as bytes.
pub fn encode(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}
