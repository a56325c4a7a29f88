//! Streams files of rows through a model.
#![forbid(unsafe_code)]
