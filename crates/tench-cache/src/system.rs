//! What the cache asks of the operating system. Outside Unix every answer makes it a miss.

use std::sync::OnceLock;

use tench_codec::Digest;

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

pub struct Identity {
    /// The device and the inode.
    pub file: (u64, u64),
    /// When the file or its attributes last changed, in seconds and nanoseconds. No call sets it.
    pub changed: (i64, i64),
}

/// Changes each time that the machine starts.
pub fn boot() -> Option<Digest> {
    static BOOT: OnceLock<Option<Digest>> = OnceLock::new();
    let read = || std::fs::read("/proc/sys/kernel/random/boot_id").ok();
    *BOOT.get_or_init(|| read().map(|id| Digest::of_bytes(&id)))
}

#[cfg(unix)]
mod unix {
    use std::fs::{DirBuilder, File, Metadata};
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
    use std::path::Path;

    use super::Identity;

    pub fn identity(metadata: &Metadata) -> Option<Identity> {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Some(Identity { file: (metadata.dev(), metadata.ino()), changed })
    }

    pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        file.read_exact_at(bytes, offset)
    }

    pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }

    pub fn create_folder(path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// A new file that nobody else can read, and that nobody can open for writing again.
    pub fn create(path: &Path) -> io::Result<File> {
        File::options().read(true).write(true).create_new(true).mode(0o400).open(path)
    }

    /// Opens a file only if no other user could have written it, since it may hold machine code.
    pub fn open_trusted(path: &Path) -> Option<(File, Metadata)> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags).open(path).ok()?;
        let metadata = file.metadata().ok()?;
        // SAFETY: the call takes nothing and cannot fail.
        let user = unsafe { libc::geteuid() };
        let is_private = [0, user].contains(&metadata.uid()) && metadata.mode() & 0o022 == 0;
        (metadata.is_file() && is_private).then_some((file, metadata))
    }

    /// The most that a file may hold. Passing the process's limit would raise a fatal signal, and
    /// half of the free space is left to the user.
    #[allow(clippy::useless_conversion, reason = "the fields' types differ between systems")]
    pub fn room_for(file: &File) -> u64 {
        let (mut limit, mut disk) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each call fills the struct that it is given, which is read only on success.
        let (limit, disk) = unsafe {
            (
                (libc::getrlimit(libc::RLIMIT_FSIZE, limit.as_mut_ptr()) == 0)
                    .then(|| limit.assume_init()),
                (libc::fstatvfs(file.as_raw_fd(), disk.as_mut_ptr()) == 0)
                    .then(|| disk.assume_init()),
            )
        };
        // A file system of no size does not know how much it has.
        let free = disk.filter(|disk| disk.f_blocks > 0).map_or(u64::MAX, |disk| {
            u64::from(disk.f_bavail).saturating_mul(u64::from(disk.f_frsize))
        });
        limit.map_or(u64::MAX, |limit| u64::from(limit.rlim_cur)).min(free / 2)
    }

    /// Only a hint: writes are faster into blocks that the file already has.
    pub fn allocate(_file: &File, _len: u64) {
        #[cfg(target_os = "linux")]
        // SAFETY: the descriptor is open, and the call touches no memory of ours.
        unsafe {
            libc::fallocate(_file.as_raw_fd(), 0, 0, _len as libc::off_t);
        }
    }
}

#[cfg(not(unix))]
mod other {
    use std::fs::{File, Metadata};
    use std::io::{self, ErrorKind::Unsupported};
    use std::path::Path;

    pub fn identity(_: &Metadata) -> Option<super::Identity> {
        None
    }

    pub fn read_at(_: &File, _: &mut [u8], _: u64) -> io::Result<()> {
        Err(Unsupported.into())
    }

    pub fn write_at(_: &File, _: &[u8], _: u64) -> io::Result<()> {
        Err(Unsupported.into())
    }

    pub fn create_folder(_: &Path) -> io::Result<()> {
        Err(Unsupported.into())
    }

    pub fn create(_: &Path) -> io::Result<File> {
        Err(Unsupported.into())
    }

    pub fn open_trusted(_: &Path) -> Option<(File, Metadata)> {
        None
    }

    pub fn room_for(_: &File) -> u64 {
        0
    }

    pub fn allocate(_: &File, _: u64) {}
}
