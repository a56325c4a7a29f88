//! The CRC-32C checksums of checkpoints and TFRecord files.

/// Scrambles a checksum for storage, so that data which holds checksums still checks well.
pub fn mask(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

/// The checksum of `bytes` as files hold it.
pub fn stored(bytes: &[u8]) -> [u8; 4] {
    mask(crc32c::crc32c(bytes)).to_le_bytes()
}
