//! A program's entry in the disk cache: its optimised IR, and the code that its bindings needed.

use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tench_cache::{Kind, Store};
use tench_codec::{Digest, Raw, Stored};
use tench_codegen::{CodeBook, Listing};
use tench_ir::Program;

use crate::backend::lock;

/// A smaller program compiles in about the time that a file takes to write.
const LEAST_NODES: usize = 24;

/// Sizes that never repeat could otherwise keep a server writing.
const MOST_WRITES: usize = 16;

pub struct ProgramEntry {
    store: Arc<Store>,
    pub key: Digest,
    program: Raw,
    pub code: Arc<CodeBook>,
    /// How many kernels the file has, and how often this process has written it.
    written: Mutex<(Option<usize>, usize)>,
}

impl ProgramEntry {
    /// For a program as it was traced. `None` if it is not worth an entry.
    pub fn key(traced: &Program, settings: impl Hash) -> Option<Digest> {
        let digest = || Digest::of(&(Digest::of_bytes(&traced.to_bytes()), settings));
        (traced.nodes.len() >= LEAST_NODES).then(digest)
    }

    pub fn new(store: &Arc<Store>, key: Digest, optimised: &Program) -> ProgramEntry {
        let (code, written) = Default::default();
        ProgramEntry {
            store: store.clone(),
            key,
            program: Raw(optimised.to_bytes()),
            code,
            written,
        }
    }

    pub fn read(store: &Arc<Store>, key: Digest) -> Option<(ProgramEntry, Program)> {
        let (program, Raw(listing)): (Raw, Raw) = store.read(Kind::Program, key)?;
        let (optimised, listing) =
            (Program::from_stored(&program.0)?, Listing::from_stored(&listing)?);
        let written = Mutex::new((Some(listing.kernels()), 0));
        let code = Arc::new(CodeBook::new(listing).ok()?);
        Some((ProgramEntry { store: store.clone(), key, program, code, written }, optimised))
    }

    /// Writes it, unless its file has all of its code.
    pub fn update(&self) {
        let (kept, writes) = &mut *lock(&self.written);
        let listing = self.code.listing();
        if *kept != Some(listing.kernels()) && *writes < MOST_WRITES {
            (*kept, *writes) = (Some(listing.kernels()), *writes + 1);
            let value = (self.program.clone(), Raw(listing.to_bytes()));
            drop(listing);
            self.store.write(Kind::Program, self.key, &value);
        }
    }
}
