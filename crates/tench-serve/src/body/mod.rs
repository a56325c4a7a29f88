//! The bodies of requests and responses: their sizes, their memory and their pace.

mod budget;
mod incoming;
mod inflate;
mod outgoing;
mod pace;

pub use budget::Budget;
pub use incoming::{Framing, Received, Refusal, receive};
pub use inflate::Encoding;
pub use outgoing::Outgoing;
pub use pace::Pace;

/// A body that passes in one piece of at most this size is neither counted nor timed.
const SMALL_BYTES: usize = 16 << 10;
