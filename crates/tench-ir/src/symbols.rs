#[derive(Clone, Debug, Default)]
pub struct Symbols;
