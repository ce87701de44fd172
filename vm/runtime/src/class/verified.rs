//! Remembers which class files passed verification, so that a later run can skip it.
//!
//! Format checks depend on the bytes alone. Verification also depends on other classes, but it is deterministic: with
//! the same answers it loads the same classes in the same order, and reaches the same verdict. So a [`Transcript`] lists
//! those loads, each with a digest of all that the verifier could learn from it. Replaying stops at the first digest
//! that differs, up to which it has done just what the verifier would have.

use std::hash::BuildHasher;
use std::sync::{LazyLock, OnceLock};

use hashbrown::HashMap;
use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use super::{Class, ClassRef};
use crate::{Res, Thread};

/// A program that generates classes without end stops adding to the record here.
const MAX_TRANSCRIPTS: usize = 100_000;

/// Half of a SHA-256.
pub type Digest = [u8; 16];

/// The digest of the class's own ancestry, then the name and the digest of each class that was loaded.
pub type Transcript = (Digest, Vec<(Vec<u8>, Digest)>);

/// By the digest of the class file.
pub type Transcripts = Vec<(Digest, Transcript)>;

type Earlier = HashMap<Digest, Transcript>;

/// The transcripts of earlier runs and of this one.
pub struct VerifiedClasses {
    earlier: LazyLock<Earlier, Box<dyn FnOnce() -> Earlier + Send>>,
    /// The class files verified in this run, with a transcript unless an earlier one served.
    current: Mutex<HashMap<Digest, Option<Transcript>>>,
}

static RECORD: OnceLock<VerifiedClasses> = OnceLock::new();

impl VerifiedClasses {
    /// Starts the record. `read` is called when the first class needs checking, and must reach no safepoint.
    pub fn start(read: impl FnOnce() -> Transcripts + Send + 'static) {
        let earlier = Box::new(|| read().into_iter().collect());
        RECORD.get_or_init(|| VerifiedClasses { earlier: LazyLock::new(earlier), current: Mutex::default() });
    }

    pub fn get() -> Option<&'static VerifiedClasses> {
        RECORD.get()
    }

    /// How many class files a transcript has served for, and how many needed the verifier.
    pub fn counts(&self) -> (usize, usize) {
        let current = self.current.lock();
        let fresh = current.values().flatten().count();
        (current.len() - fresh, fresh)
    }

    /// The transcripts of the class files that this run has verified.
    pub fn in_use(&self) -> Transcripts {
        let transcript = |(digest, fresh): (&Digest, &Option<Transcript>)| {
            (*digest, fresh.as_ref().unwrap_or_else(|| &self.earlier[digest]).clone())
        };
        self.current.lock().iter().map(transcript).collect()
    }

    pub(super) fn has_passed_format_checks(&self, file: &Digest) -> bool {
        self.earlier.contains_key(file)
    }

    /// Whether an earlier verification of the class holds in this run. It throws where the verifier would.
    pub(super) fn replay(&self, t: &Thread, class: ClassRef) -> Res<bool> {
        let Some((ancestry, loads)) = self.earlier.get(&file_digest(class)) else { return Ok(false) };
        let mut observer = Observer::new(class);
        if observer.transcript.0 != *ancestry {
            return Ok(false);
        }
        for (name, digest) in loads {
            if observer.observe(class.loader.load(t, name)?) != *digest {
                return Ok(false);
            }
        }
        self.add(class, None);
        Ok(true)
    }

    pub(super) fn add(&self, class: ClassRef, transcript: Option<Transcript>) {
        let (file, mut current) = (file_digest(class), self.current.lock());
        if current.len() < MAX_TRANSCRIPTS {
            current.entry(file).or_insert(transcript);
        }
    }
}

fn finish(hash: Sha256) -> Digest {
    *hash.finalize().first_chunk().expect("a SHA-256 is longer")
}

pub fn digest(bytes: &[u8]) -> Digest {
    finish(Sha256::new_with_prefix(bytes))
}

fn file_digest(class: ClassRef) -> Digest {
    *class.state.file_digest.get_or_init(|| digest(class.pool().bytes()))
}

impl Class {
    /// Stands for the class file. A hidden class's name is left out, since it often holds a serial number.
    pub fn content_hash(&'static self) -> u64 {
        let Some(view) = self.view else { return 0 };
        let bytes = view.pool().bytes();
        let parts = if self.is_hidden() {
            let name = view.name().as_ptr() as usize - bytes.as_ptr() as usize;
            [&bytes[..name - size_of::<u16>()], &bytes[name + view.name().len()..]]
        } else {
            [bytes, &[]]
        };
        let hasher = foldhash::quality::FixedState::default();
        match (self.untrusted, self.is_hidden()) {
            // Whoever can define an unchecked class has no need to forge a hash.
            (false, _) => hasher.hash_one(parts),
            (true, false) => hasher.hash_one(file_digest(self)),
            (true, true) => hasher.hash_one(parts.map(digest)),
        }
    }
}

/// Takes down what one verification can learn of other classes.
pub(super) struct Observer {
    /// The verifier compares classes by identity. They are numbered as they are first seen.
    numbers: HashMap<ClassRef, u32>,
    pub transcript: Transcript,
}

impl Observer {
    /// Of the class's own superclasses, the verifier also sees the members and the packages.
    pub fn new(class: ClassRef) -> Observer {
        let mut hash = Sha256::new();
        for ancestor in class.ancestry() {
            hash.update(file_digest(ancestor));
            hash.update([u8::from(class.shares_package(ancestor))]);
        }
        Observer { numbers: class.ancestry().zip(0..).collect(), transcript: (finish(hash), Vec::new()) }
    }

    pub fn note_load(&mut self, name: &[u8], class: ClassRef) {
        let digest = self.observe(class);
        self.transcript.1.push((name.to_vec(), digest));
    }

    fn observe(&mut self, class: ClassRef) -> Digest {
        let mut hash = Sha256::new();
        for ancestor in class.ancestry() {
            let unseen = self.numbers.len() as u32;
            hash.update(self.numbers.entry(ancestor).or_insert(unseen).to_le_bytes());
            hash.update(ancestor.name);
            // No name holds either byte.
            hash.update([0xfe | u8::from(ancestor.is_interface())]);
        }
        finish(hash)
    }
}
