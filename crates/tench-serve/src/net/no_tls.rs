//! Stands for `tls.rs` on processors that the cryptography is not written for.

use std::path::Path;

use tench::Result;
use tench_tensor::bail;

use super::socket::Stream;

pub enum Tls {}

impl Tls {
    pub fn from_file(_: &Path) -> Result<Tls> {
        bail!(Unimplemented, "TLS needs an x86-64 or aarch64 processor; end it at a proxy instead")
    }

    pub(super) async fn accept(&self, _: Stream) -> std::io::Result<Stream> {
        match *self {}
    }
}
