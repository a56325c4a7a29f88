//! TF Serving's messages, their JSON forms, and the calls that they stand for. It has no network.
#![forbid(unsafe_code)]
