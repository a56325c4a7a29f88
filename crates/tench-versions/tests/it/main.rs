mod broken;
mod config;
mod folders;
mod labels;
mod request_logs;
mod support;
mod swaps;
mod warm_up;
