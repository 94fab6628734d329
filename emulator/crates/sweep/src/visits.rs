//! An index of the steps at which a run visits each address.
//!
//! Addresses that always run one after the other form a basic block, and share one list of steps.

use rustc_hash::FxHashMap;

use crate::path::Path;

pub struct Visits {
    /// The number of each address's basic block, and the count of steps before it in that block.
    places: FxHashMap<u32, (u32, u32)>,
    /// For each basic block, the steps at which it begins.
    starts: Vec<Vec<u32>>,
}

impl Visits {
    pub fn along(path: &Path) -> Self {
        let neighbours = constant_neighbours(path);
        let (mut places, mut blocks) = (FxHashMap::<u32, (u32, u32)>::default(), 0);
        // For each stretch, its basic blocks with the step at which each begins.
        let mut parts = Vec::new();
        for stretch in &path.stretches {
            let (mut own, mut place) = (Vec::new(), (0, 0));
            for (step, &address) in (0u32..).zip(stretch) {
                let before = neighbours[&address][0];
                let continues = before.is_some_and(|it| neighbours[&it][1] == Some(address));
                place = *places.entry(address).or_insert_with(|| {
                    blocks += u32::from(!continues);
                    if continues { (place.0, place.1 + 1) } else { (blocks - 1, 0) }
                });
                own.extend((!continues).then_some((place.0 as usize, step)));
            }
            parts.push(own);
        }
        let mut runs = vec![0; parts.len()];
        path.sequence.iter().for_each(|&stretch| runs[stretch as usize] += 1);
        let mut counts = vec![0; blocks as usize];
        for (own, runs) in parts.iter().zip(runs) {
            own.iter().for_each(|&(block, _)| counts[block] += runs);
        }
        let mut starts: Vec<_> = counts.into_iter().map(Vec::with_capacity).collect();
        let mut first = 0;
        for &stretch in &path.sequence {
            for &(block, step) in &parts[stretch as usize] {
                starts[block].push(first + step);
            }
            first += path.stretches[stretch as usize].len() as u32;
        }
        Self { places, starts }
    }

    /// Returns the starts of the basic block that has `address`, and its distance from each.
    #[inline]
    fn of(&self, address: u32) -> (&[u32], u32) {
        let found = self.places.get(&address);
        found.map_or((&[], 0), |&(block, offset)| (&self.starts[block as usize], offset))
    }

    /// Returns the number of visits to `address` before `step`.
    pub fn before(&self, address: u32, step: u64) -> u32 {
        let (starts, offset) = self.of(address);
        starts.partition_point(|&start| u64::from(start + offset) < step) as u32
    }

    /// Returns the step of a fault location. Visits count from 1.
    #[inline]
    pub fn step_of(&self, address: u32, visit: u32) -> Option<u64> {
        let (starts, offset) = self.of(address);
        starts.get((visit as usize).checked_sub(1)?).map(|&start| (start + offset).into())
    }
}

/// Returns for each address the one before it and the one after it, if that is the same in every
/// stretch that has the address.
fn constant_neighbours(path: &Path) -> FxHashMap<u32, [Option<u32>; 2]> {
    let mut all = FxHashMap::default();
    for stretch in &path.stretches {
        for (step, &address) in stretch.iter().enumerate() {
            let here = [step.wrapping_sub(1), step + 1].map(|at| stretch.get(at).copied());
            let known = all.entry(address).or_insert(here);
            *known = [0, 1].map(|side| known[side].filter(|_| known[side] == here[side]));
        }
    }
    all
}
