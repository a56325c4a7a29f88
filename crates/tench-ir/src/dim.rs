#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dim(pub i64);
