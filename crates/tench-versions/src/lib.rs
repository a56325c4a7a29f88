//! Finds, loads, warms, swaps and unloads the versions of served models.
#![forbid(unsafe_code)]
