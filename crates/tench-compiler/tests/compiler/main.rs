//! Compiled programs against the reference evaluator, on every path that this CPU has.

mod assembly;
mod attention;
mod elementwise;
mod harness;
mod in_place;
mod memory;
mod narrow_weights;
mod products;
mod random;
mod recurrent;
mod reductions;
mod rounds;
mod signals;
mod sparse_rows;
