//! The types of the columns that are written.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type;
use tench_values::Scalar;

use crate::value::{Clock, Element, Item, Kind, number};

const SIGNED: Kind = Kind::Int { bits: 64, is_signed: true };
const UNSIGNED: Kind = Kind::Int { bits: 64, is_signed: false };

/// A type that holds them all. Text holds whatever nothing else does.
pub fn kind_for(elements: &mut dyn Iterator<Item = Element>) -> Kind {
    let own = |element: Element| match element {
        Item::Bool(_) => Kind::Bool,
        Item::Int(_) => SIGNED,
        Item::Unsigned(_) => UNSIGNED,
        Item::Single(_) => Kind::Single,
        Item::Double(_) => Kind::Double,
        Item::Number(digits) => match number(digits) {
            Ok(Scalar::Int(value)) if i64::try_from(value).is_ok() => SIGNED,
            Ok(Scalar::Int(value)) if u64::try_from(value).is_ok() => UNSIGNED,
            Ok(Scalar::Float(_)) => Kind::Double,
            _ => Kind::Text,
        },
        Item::Text(bytes) | Item::Word(bytes) if str::from_utf8(bytes).is_err() => Kind::Binary,
        _ => Kind::Text,
    };
    let wider = |a, b| match (a, b) {
        _ if a == b => a,
        (Kind::Binary, _) | (_, Kind::Binary) => Kind::Binary,
        (SIGNED, UNSIGNED | Kind::Double) => b,
        (UNSIGNED | Kind::Double, SIGNED) => a,
        _ => Kind::Text,
    };
    elements.filter(|&element| element != Item::Null).map(own).reduce(wider).unwrap_or(Kind::Text)
}

/// Every list and element may be null, as pyarrow declares them.
pub fn field(name: &str, kind: Kind, rank: usize) -> Result<Arc<Type>> {
    if let Some(inner) = rank.checked_sub(1) {
        let group = |name, repetition, field| {
            Type::group_type_builder(name).with_repetition(repetition).with_fields(vec![field])
        };
        let items = group("list", Repetition::REPEATED, field("element", kind, inner)?).build()?;
        let list = group(name, Repetition::OPTIONAL, Arc::new(items));
        return list.with_logical_type(Some(LogicalType::List)).build().map(Arc::new);
    }
    let unit = |places| match places {
        3 => TimeUnit::MILLIS,
        6 => TimeUnit::MICROS,
        _ => TimeUnit::NANOS,
    };
    let plain = |physical| Type::primitive_type_builder(name, physical);
    let typed = |physical, logical| plain(physical).with_logical_type(Some(logical));
    let integer = |is_long| if is_long { Physical::INT64 } else { Physical::INT32 };
    let field = match kind {
        Kind::Bool => plain(Physical::BOOLEAN),
        Kind::Int { bits, is_signed } => {
            typed(integer(bits == 64), LogicalType::integer(bits, is_signed))
        }
        Kind::Single => plain(Physical::FLOAT),
        Kind::Double => plain(Physical::DOUBLE),
        Kind::Decimal { precision, scale } => {
            let field =
                typed(Physical::FIXED_LEN_BYTE_ARRAY, LogicalType::decimal(scale, precision));
            field.with_length(16).with_precision(precision).with_scale(scale)
        }
        Kind::Moment(Clock::Date) => typed(Physical::INT32, LogicalType::Date),
        Kind::Moment(Clock::Time { places }) => {
            typed(integer(places > 3), LogicalType::time(false, unit(places)))
        }
        Kind::Moment(Clock::Timestamp { places, is_utc }) => {
            typed(Physical::INT64, LogicalType::timestamp(is_utc, unit(places)))
        }
        Kind::Text => typed(Physical::BYTE_ARRAY, LogicalType::String),
        Kind::Binary => plain(Physical::BYTE_ARRAY),
    };
    field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}
