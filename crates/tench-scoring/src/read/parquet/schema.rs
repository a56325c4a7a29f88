//! What a Parquet file's columns are called, and what their values mean.

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type};

use crate::value::{Clock, Kind};

/// Digits that an `i128` always holds.
const DECIMAL_DIGITS: i32 = 38;

#[derive(Clone)]
pub struct Leaf {
    /// `None` for a column that holds only nulls.
    pub kind: Option<Kind>,
    /// For each list around a value, from the outside in, the definition level at which it has items.
    pub lists: Vec<i16>,
    /// What it holds, if that cannot be read.
    pub unsupported: Option<&'static str>,
}

/// The names and the leaves, in the file's order. A struct's field is `struct.field`.
pub fn leaves(schema: &SchemaDescriptor) -> (Vec<String>, Vec<Leaf>) {
    let mut paths = Vec::new();
    for field in schema.root_schema().get_fields() {
        walk(field, Path::default(), Role::Named, &mut paths);
    }
    let leaf = |(path, column): (Path, &ColumnDescriptor)| {
        let kind = kind(column);
        let unsupported = match kind {
            Some(Kind::Decimal { precision, .. }) if precision > DECIMAL_DIGITS => {
                Some("decimals of more than 38 digits")
            }
            _ => (column.converted_type() == ConvertedType::INTERVAL).then_some("intervals"),
        };
        (path.names.join("."), Leaf { kind, lists: path.lists, unsupported })
    };
    paths.into_iter().zip(schema.columns().iter().map(|column| &**column)).map(leaf).unzip()
}

#[derive(Clone, Default)]
struct Path<'a> {
    names: Vec<&'a str>,
    level: i16,
    lists: Vec<i16>,
}

/// A list is three fields within one another, of which users see only the first one's name.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Named,
    Repeater,
    Item,
}

fn walk<'a>(field: &'a Type, mut path: Path<'a>, role: Role, paths: &mut Vec<Path<'a>>) {
    let about = field.get_basic_info();
    let repetition = if about.has_repetition() { about.repetition() } else { Repetition::REQUIRED };
    path.names.extend((role == Role::Named).then(|| field.name()));
    path.level = path.level.saturating_add((repetition != Repetition::REQUIRED).into());
    path.lists.extend((repetition == Repetition::REPEATED).then_some(path.level));
    if field.is_primitive() {
        return paths.push(path);
    }
    let inner = match field.get_fields() {
        _ if about.converted_type() == ConvertedType::LIST => Role::Repeater,
        [_] if role == Role::Repeater => Role::Item,
        _ => Role::Named,
    };
    field.get_fields().iter().for_each(|child| walk(child, path.clone(), inner, paths));
}

fn kind(column: &ColumnDescriptor) -> Option<Kind> {
    use ConvertedType::*;
    let places = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 3,
        TimeUnit::MICROS => 6,
        TimeUnit::NANOS => 9,
    };
    let int = |bits, is_signed| Kind::Int { bits, is_signed };
    let time = |places| Kind::Moment(Clock::Time { places });
    let timestamp = |places, is_utc| Kind::Moment(Clock::Timestamp { places, is_utc });
    Some(match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
        (Some(LogicalType::Unknown), ..) => return None,
        (Some(LogicalType::Float16), ..) => Kind::Single,
        (Some(LogicalType::Uuid), ..) | (_, UTF8 | ENUM | JSON, _) => Kind::Text,
        (Some(LogicalType::Time(about)), ..) => time(places(&about.unit)),
        (Some(LogicalType::Timestamp(about)), ..) => {
            timestamp(places(&about.unit), about.is_adjusted_to_u_t_c)
        }
        (_, DECIMAL, _) => {
            Kind::Decimal { precision: column.type_precision(), scale: column.type_scale() }
        }
        (_, DATE, _) => Kind::Moment(Clock::Date),
        (_, TIME_MILLIS, _) => time(3),
        (_, TIME_MICROS, _) => time(6),
        (_, TIMESTAMP_MILLIS, _) => timestamp(3, true),
        (_, TIMESTAMP_MICROS, _) => timestamp(6, true),
        (_, INT_8, _) => int(8, true),
        (_, INT_16, _) => int(16, true),
        (_, UINT_8, _) => int(8, false),
        (_, UINT_16, _) => int(16, false),
        (_, UINT_32, _) => int(32, false),
        (_, UINT_64, _) => int(64, false),
        (.., Physical::BOOLEAN) => Kind::Bool,
        (.., Physical::INT32) => int(32, true),
        (.., Physical::INT64) => int(64, true),
        (.., Physical::INT96) => timestamp(9, false),
        (.., Physical::FLOAT) => Kind::Single,
        (.., Physical::DOUBLE) => Kind::Double,
        (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Kind::Binary,
    })
}
