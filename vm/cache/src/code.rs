//! The entry for an application's compiled code and profiles. What its records mean is the compiler's business.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use roya_home::{Batch, Journal, Label};
use roya_log::log;

/// Records that took less time than this to make are not worth a write.
pub const WORTH_SAVING: Duration = Duration::from_millis(2);
/// A busy compiler writes once this much is waiting, or has waited this long.
const MAX_WAITING_BYTES: usize = 512 << 10;
const MAX_WAIT: Duration = Duration::from_secs(5);

static JOURNAL: OnceLock<Journal> = OnceLock::new();
static WAITING: Mutex<Option<Waiting>> = Mutex::new(None);

struct Waiting {
    batch: Batch,
    records: usize,
    cost: Duration,
    since: Instant,
}

/// Opens the entry for this application. `environment` names all else that its code depends on. Call it once.
pub fn open_code(environment: &str) -> Option<&'static Journal> {
    let main = crate::main_name();
    let (store, key) = crate::application_entry("compiled code", &format!("main {main}\n{environment}"))?;
    Some(JOURNAL.get_or_init(|| Journal::open(store, key)))
}

/// Keeps a record that took `cost` to make, for the next [`save`](crate::save).
pub fn add_code(label: Label, content: &[u8], cost: Duration) {
    let empty = || Waiting { batch: Batch::default(), records: 0, cost: Duration::ZERO, since: Instant::now() };
    let mut waiting = WAITING.lock();
    let waiting = waiting.get_or_insert_with(empty);
    waiting.batch.add(label, content);
    waiting.records += 1;
    waiting.cost += cost;
}

/// `None` if nothing is worth saving. Otherwise, whether it should not wait for a quiet moment.
pub fn unsaved_code() -> Option<bool> {
    let waiting = WAITING.lock();
    let waiting = waiting.as_ref().filter(|waiting| waiting.cost >= WORTH_SAVING)?;
    Some(waiting.batch.size() >= MAX_WAITING_BYTES || waiting.since.elapsed() >= MAX_WAIT)
}

pub(crate) fn save() {
    let waiting = WAITING.lock().take_if(|waiting| waiting.cost >= WORTH_SAVING);
    let Some((journal, Waiting { batch, records, .. })) = JOURNAL.get().zip(waiting) else { return };
    match journal.append(&batch) {
        Ok(()) => log!(Info, [Cds], "Saved {records} compilations and profiles in {} KB", batch.size() >> 10),
        Err(error) => log!(Info, [Cds], "The compiled code was not saved: {error}"),
    }
}
