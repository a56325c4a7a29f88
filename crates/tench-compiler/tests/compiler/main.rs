//! Compiled programs against the reference evaluator, on every path that this CPU has.

mod elementwise;
mod harness;
mod memory;
mod products;
mod random;
mod reductions;
