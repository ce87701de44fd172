//! Parsed classes that earlier runs have left in [archives](Archive), and this run's for later ones.
//!
//! A record holds a class file and all that follows from its bytes alone. It has no address in it, so a class uses it
//! where it is mapped. A class of the JDK's image is found by its name, and any other by its bytes.
//!
//! ```text
//! head | the offsets of the constants and members | the methods' hashes | their summaries | the class file
//! ```
//!
//! Beside them lie [aliases](Alias), which lead from the compressed bytes in a jar to a class file.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash};
use std::sync::{LazyLock, OnceLock};

use hashbrown::HashSet;
use parking_lot::Mutex;
use roya_classfile::ClassView;
use roya_home::Archive;

use super::ClassRef;
use super::method::Summary;
use super::verified::Digest;

/// A program that defines classes without end stops adding to the archives here.
const MAX_USES: usize = 1 << 16;

/// The numbers of offsets and of methods, and the class file's digest or zeros.
type Head = [u32; 6];

/// The digest of compressed bytes, and then the label and a hash of the class file that they inflate to.
type Alias = [[u8; 8]; 4];

fn label_of(identity: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(identity)
}

/// A second hash, which does not fail where a label does.
fn witness(bytes: &[u8]) -> [u8; 8] {
    (u64::from(crc32fast::hash(bytes)) << 32 | bytes.len() as u64).to_le_bytes()
}

/// One of the two archives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    /// What every program loads while the VM boots.
    Boot,
    Application,
}

/// A record, taken apart.
#[derive(Clone, Copy)]
pub(super) struct Parsed {
    pub view: ClassView<'static>,
    pub method_hashes: &'static [u32],
    pub summaries: &'static [Summary],
    pub digest: Option<Digest>,
    record: &'static [u8],
    shelf: Shelf,
}

impl Parsed {
    fn of(record: &'static [u8], shelf: Shelf) -> Option<Parsed> {
        let words: &[u32] = bytemuck::cast_slice(record.as_chunks::<4>().0);
        let (&[offset_count, method_count, digest @ ..], rest): (&Head, _) = words.split_first_chunk()?;
        let (offsets, rest) = rest.split_at_checked(offset_count as usize)?;
        let (method_hashes, rest) = rest.split_at_checked(method_count as usize)?;
        let summaries: &[Summary] = rest.as_chunks().0.get(..method_count as usize)?;
        let bytes = &record[size_of_val(words) - size_of_val(rest) + size_of_val(summaries)..];
        let digest = (digest != [0; 4]).then(|| bytemuck::cast(digest));
        Some(Parsed { view: ClassView::new(bytes, offsets), method_hashes, summaries, digest, record, shelf })
    }
}

fn record_of(class: ClassRef) -> Option<Vec<u8>> {
    let (view, digest) = (class.view?, class.state.file_digest.get().copied().unwrap_or_default());
    let offsets = view.offsets().collect::<Vec<_>>();
    let summaries = class.methods.iter().map(|method| method.summary()).collect::<Vec<_>>();
    let counts = [offsets.len(), summaries.len()].map(|count| count as u32);
    let words = [&offsets, class.method_hashes, summaries.as_flattened()].map(bytemuck::cast_slice);
    Some([bytemuck::bytes_of(&counts), &digest, words[0], words[1], words[2], view.pool().bytes()].concat())
}

/// What the archives have to say of a class file that is worth keeping.
#[derive(Clone, Copy)]
pub(crate) struct Lookup {
    label: u64,
    pub(super) parsed: Option<Parsed>,
}

impl Lookup {
    fn of(identity: impl Hash, is_right: impl Fn(ClassView) -> bool) -> Option<Lookup> {
        let (archives, label) = (&*ArchivedClasses::get()?.archives, label_of(identity));
        let on = |shelf: Shelf| Parsed::of(archives[shelf as usize].find(label)?, shelf).filter(|it| is_right(it.view));
        Some(Lookup { label, parsed: on(Shelf::Boot).or_else(|| on(Shelf::Application)) })
    }

    /// For a class of the run-time image.
    pub fn in_image(module: &str, name: &[u8]) -> Option<Lookup> {
        Lookup::of((module, name), |view| view.name() == name)
    }

    /// For a class file of a loader that is not the JDK's, which is to get format checks or not.
    pub(super) fn by_content(bytes: &[u8], checked: bool) -> Option<Lookup> {
        Lookup::of((bytes, checked), |view| view.pool().bytes() == bytes)
    }

    pub fn bytes(&self) -> Option<&'static [u8]> {
        self.parsed.map(|parsed| parsed.view.pool().bytes())
    }

    /// Notes the class that has been defined from the file.
    pub(super) fn note(&self, class: ClassRef) {
        let source = self.parsed.map_or(Source::Class(class), |parsed| Source::Record(parsed.shelf, parsed.record));
        ArchivedClasses::get().inspect(|archives| archives.note(self.label, source));
    }
}

#[derive(Clone, Copy)]
enum Source {
    Record(Shelf, &'static [u8]),
    Class(ClassRef),
    Unloaded,
    /// With whether the application's archive has it.
    Alias(Alias, bool),
}

/// What a run would have on a shelf.
#[derive(Default)]
pub struct Wanted {
    /// Those of the uses, one for each record.
    pub positions: Vec<usize>,
    /// How many classes came from the shelf, and how many did not.
    pub mapped: usize,
    pub parsed: usize,
    pub new_aliases: usize,
}

type Open = Box<dyn FnOnce() -> [Archive; 2] + Send>;

/// The archives, and the use that this run has made of them.
pub struct ArchivedClasses {
    archives: LazyLock<[Archive; 2], Open>,
    /// In the order of definition. Pauses take the lock, so nothing slow is done under it.
    uses: Mutex<Vec<(u64, Source)>>,
    boot_uses: OnceLock<usize>,
}

static CLASSES: OnceLock<ArchivedClasses> = OnceLock::new();

impl ArchivedClasses {
    /// `open` is called for the first class, and gives the archive of each [`Shelf`].
    pub fn start(open: impl FnOnce() -> [Archive; 2] + Send + 'static) {
        let archives = LazyLock::new(Box::new(open) as Open);
        CLASSES.get_or_init(|| ArchivedClasses { archives, uses: Mutex::default(), boot_uses: OnceLock::new() });
    }

    pub fn get() -> Option<&'static ArchivedClasses> {
        CLASSES.get()
    }

    /// Classes that come from now on are the application's.
    pub fn end_boot(&self) {
        self.boot_uses.get_or_init(|| self.uses.lock().len());
    }

    pub fn archive(&self, shelf: Shelf) -> &Archive {
        &self.archives[shelf as usize]
    }

    fn note(&self, label: u64, source: Source) {
        let mut uses = self.uses.lock();
        if uses.len() < MAX_USES {
            uses.push((label, source));
        }
    }

    /// The archived class file that compressed bytes with this digest have inflated to.
    pub fn inflated(&self, origin: Digest) -> Option<&'static [u8]> {
        let archive = self.archive(Shelf::Application);
        let alias: Alias = bytemuck::try_pod_read_unaligned(archive.find(label_of(origin))?).ok()?;
        let bytes = Parsed::of(archive.find(u64::from_le_bytes(alias[2]))?, Shelf::Application)?.view.pool().bytes();
        (alias[..2].as_flattened() == origin && alias[3] == witness(bytes)).then(|| {
            self.note(label_of(origin), Source::Alias(alias, true));
            bytes
        })
    }

    /// Notes what compressed bytes with this digest have inflated to, which is about to be defined.
    pub fn note_inflated(&self, origin: Digest, bytes: &[u8]) {
        let label = label_of((bytes, crate::vm().options.runtime.bytecode_verification_remote));
        let [first, second] = bytemuck::cast(origin);
        self.note(label_of(origin), Source::Alias([first, second, label.to_le_bytes(), witness(bytes)], false));
    }

    pub fn wanted_on(&self, shelf: Shelf) -> Wanted {
        let (uses, boot_uses) = (self.uses.lock(), self.boot_uses.get().copied().unwrap_or(0));
        let (mut wanted, mut labels) = (Wanted::default(), HashSet::new());
        let is_class = |source: &Source| matches!(source, Source::Record(..) | Source::Class(_));
        let classes: HashSet<u64> =
            uses.iter().filter(|(_, source)| is_class(source)).map(|&(label, _)| label).collect();
        for position in if shelf == Shelf::Boot { 0..boot_uses } else { boot_uses..uses.len() } {
            let (label, source) = uses[position];
            let count = match source {
                Source::Record(own, _) if own == shelf => Some(&mut wanted.mapped),
                Source::Record(Shelf::Boot, _) | Source::Unloaded => continue,
                Source::Record(..) | Source::Class(_) => Some(&mut wanted.parsed),
                Source::Alias(alias, _) if !classes.contains(&u64::from_le_bytes(alias[2])) => continue,
                Source::Alias(_, is_archived) => (!is_archived).then_some(&mut wanted.new_aliases),
            };
            if labels.insert(label) {
                count.into_iter().for_each(|count| *count += 1);
                wanted.positions.push(position);
            }
        }
        wanted
    }

    /// The label and the record of a use, unless its class has been unloaded meanwhile.
    pub fn record(&self, position: usize) -> Option<(u64, Cow<'static, [u8]>)> {
        match self.uses.lock()[position] {
            (label, Source::Record(_, record)) => Some((label, record.into())),
            (label, Source::Class(class)) => Some((label, record_of(class)?.into())),
            (label, Source::Alias(alias, _)) => Some((label, alias.concat().into())),
            (_, Source::Unloaded) => None,
        }
    }

    pub(crate) fn forget(&self, is_dead: impl Fn(ClassRef) -> bool) {
        for (_, source) in self.uses.lock().iter_mut() {
            if matches!(*source, Source::Class(class) if is_dead(class)) {
                *source = Source::Unloaded;
            }
        }
    }
}
