//! `--grpc_channel_arguments`.

use std::time::Duration;

use tench::Result;
use tench_serve::Limits;
use tench_tensor::error;

use super::ignored;

/// What protobuf allows.
pub const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

pub fn apply(list: &str, limits: &mut Limits) -> Result<()> {
    for argument in list.split(',').map(str::trim).filter(|argument| !argument.is_empty()) {
        let wrong = |expected| {
            error!(InvalidArgument, "--grpc_channel_arguments: expected {expected} in '{argument}'")
        };
        let (key, value) = argument.split_once('=').ok_or_else(|| wrong("KEY=VALUE"))?;
        // A negative number means no limit.
        let limit = || match value.parse::<i64>() {
            Ok(number) => Ok(i32::try_from(number).ok().filter(|&n| n >= 0).unwrap_or(i32::MAX)),
            Err(_) => Err(wrong("a number")),
        };
        match key {
            "grpc.max_receive_message_length" => limits.grpc_request_bytes = limit()? as usize,
            "grpc.max_send_message_length" => limits.grpc_response_bytes = limit()? as usize,
            "grpc.max_concurrent_streams" => limits.streams_per_connection = limit()?.max(1) as u32,
            "grpc.max_connection_age_ms" => {
                limits.grpc_connection_age = Some(Duration::from_millis(limit()? as u64));
            }
            _ => ignored::note(key, "it is not one of the channel arguments that tench has"),
        }
    }
    Ok(())
}
