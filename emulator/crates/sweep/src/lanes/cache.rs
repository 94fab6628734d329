//! Decides which parts of the lanes' program are worth compiling, and keeps their code.

use std::sync::{Arc, Mutex, MutexGuard};

use faultlab_masked::straight::{Code, Listing};
use rustc_hash::FxHashMap;

use super::compiler::{Effects, Pattern};

/// The most patterns that are remembered for one part.
const PATTERNS: usize = 8;
/// About the most memory that compiled parts may take, in bytes.
const MOST_BYTES: usize = 64 << 20;
/// About how many bytes an operation takes in a listing and as code, and how many any code takes.
const BYTES_PER_OPERATION: usize = 40;
const BYTES_PER_CODE: usize = 4096;

pub struct Compiled {
    pub code: Arc<Code>,
    pub effects: Effects,
}

enum State {
    /// The time that the interpreter has taken so far, in units of its own choice.
    Interpreted(usize),
    Compiled(Arc<Compiled>),
    /// The part cannot be compiled for this pattern.
    Refused,
}

#[derive(Default)]
struct Codes {
    /// Parts that do the same to the same rows share their code.
    by_listing: FxHashMap<Listing, Arc<Code>>,
    bytes: usize,
}

/// The compiled parts of one program, which all threads and all sweeps of a stimulus share.
pub struct Cache {
    parts: Vec<Mutex<Vec<(Pattern, State)>>>,
    codes: Mutex<Codes>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics while it holds the lock")
}

impl Cache {
    pub fn new(parts: usize) -> Self {
        Self { parts: (0..parts).map(|_| Mutex::default()).collect(), codes: Mutex::default() }
    }

    #[inline]
    pub fn find(&self, part: usize, pattern: &Pattern) -> Option<Arc<Compiled>> {
        match lock(&self.parts[part]).iter().find(|(known, _)| known == pattern)? {
            (_, State::Compiled(compiled)) => Some(Arc::clone(compiled)),
            _ => None,
        }
    }

    /// Adds to the time for which a part has been interpreted. Returns whether the sum has reached
    /// `limit`, so that the caller should compile the part.
    pub fn spend(&self, part: usize, pattern: &Pattern, time: usize, limit: usize) -> bool {
        let mut all = lock(&self.parts[part]);
        match Self::state_of(&mut all, pattern) {
            Some(State::Interpreted(sum)) => {
                *sum += time;
                *sum >= limit
            }
            _ => false,
        }
    }

    /// Returns the state of a pattern. A new one may take the place of the least used, and has no
    /// state if all others are compiled.
    fn state_of<'a>(
        all: &'a mut Vec<(Pattern, State)>,
        pattern: &Pattern,
    ) -> Option<&'a mut State> {
        if let Some(index) = all.iter().position(|(known, _)| known == pattern) {
            return Some(&mut all[index].1);
        }
        if all.len() >= PATTERNS {
            let time = |(index, (_, state)): (usize, &(Pattern, State))| match *state {
                State::Interpreted(time) => Some((time, index)),
                State::Refused => Some((usize::MAX, index)),
                State::Compiled(_) => None,
            };
            all.swap_remove(all.iter().enumerate().filter_map(time).min()?.1);
        }
        all.push((pattern.clone(), State::Interpreted(0)));
        all.last_mut().map(|(_, state)| state)
    }

    /// Compiles a part from the listing that `build` returns, unless the cache is full.
    pub fn add(
        &self,
        part: usize,
        pattern: &Pattern,
        build: impl FnOnce() -> Option<(Listing, Effects)>,
    ) {
        let has_room = lock(&self.codes).bytes < MOST_BYTES;
        let compiled = has_room.then(build).flatten().and_then(|(listing, effects)| {
            let known = {
                let mut codes = lock(&self.codes);
                codes.bytes += size_of::<Compiled>() + size_of_val(&*effects.lines);
                codes.by_listing.get(&listing).cloned()
            };
            let code = known.or_else(|| {
                let (code, mut codes) = (Arc::new(listing.compile()?), lock(&self.codes));
                codes.bytes += BYTES_PER_CODE + BYTES_PER_OPERATION * listing.size();
                codes.by_listing.insert(listing, Arc::clone(&code));
                Some(code)
            })?;
            Some(State::Compiled(Arc::new(Compiled { code, effects })))
        });
        if let Some(state) = Self::state_of(&mut lock(&self.parts[part]), pattern) {
            *state = compiled.unwrap_or(State::Refused);
        }
    }

    /// Empties the cache if it is full. Later faults of a campaign need other parts.
    pub fn make_room(&self) {
        let mut codes = lock(&self.codes);
        if codes.bytes >= MOST_BYTES {
            *codes = Codes::default();
            self.parts.iter().for_each(|part| lock(part).clear());
        }
    }
}
