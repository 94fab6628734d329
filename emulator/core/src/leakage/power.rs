//! A power trace, with one sample for each step of a window.

use multiversion::multiversion;

use super::hamming::Hamming;
use crate::block::Block;
use crate::ending::{End, Run};
use crate::machine::{Event, Machine};

/// It begins `skip` steps after a site, which is an address and a visit, or after the call's start.
#[derive(Clone, Copy)]
pub struct Window {
    pub site: Option<(u32, u32)>,
    pub skip: u64,
}

/// Runs to the end of the window, which `samples` gives the length of. They must be zero.
///
/// The result counts steps and cycles from the site. It is a hang if the run would go on, and has
/// no steps if the run has not come to the site.
pub fn trace(start: &Machine, window: Window, distance: bool, budget: u64, out: &mut [i16]) -> Run {
    let mut attempt = |trim| {
        let mut machine = start.clone();
        let run = if distance {
            record::<1>(&mut machine, window, budget, trim, out)
        } else {
            record::<0>(&mut machine, window, budget, trim, out)
        };
        let sound = !(trim && machine.loaded_flags);
        if !sound {
            out.fill(0);
        }
        sound.then_some(run)
    };
    attempt(true).or_else(|| attempt(false)).expect("single steps have every flag")
}

#[multiversion(targets("x86_64+popcnt"))]
fn record<const MODEL: usize>(
    machine: &mut Machine,
    Window { site, skip }: Window,
    budget: u64,
    trim: bool,
    samples: &mut [i16],
) -> Run {
    let mut hamming = Hamming::new(machine);
    let mut ended = site.map_or(Ok(()), |site| approach(machine, &mut hamming, site, budget));
    (machine.steps, machine.cycles) = (0, 0);
    let last = skip + samples.len() as u64;
    while ended.is_ok() {
        let first = machine.steps.wrapping_sub(skip) as usize;
        let mut watch = |block: &Block, index: usize, event: Event| {
            let mark = &block.marks[index];
            let leaked = hamming.follow(mark, &event)[MODEL];
            if let Some(sample) = samples.get_mut(first.wrapping_add(mark.steps.into())) {
                *sample += leaked as i16;
            }
        };
        ended = match machine.fitting_block(last, trim) {
            Some(block) => machine.execute(block, &mut watch),
            None => single_step(machine, last, &mut watch),
        };
    }
    let end = ended.expect_err("the loop has ended");
    machine.finished(if hamming.aliased { End::Lacking } else { end })
}

/// Kept out of the loop over blocks, which is the one that must be quick.
#[inline(never)]
fn single_step(
    machine: &mut Machine,
    budget: u64,
    watch: &mut dyn FnMut(&Block, usize, Event),
) -> Result<(), End> {
    machine.step_watched(budget, watch)
}

fn approach(
    machine: &mut Machine,
    hamming: &mut Hamming,
    (address, mut visits): (u32, u32),
    budget: u64,
) -> Result<(), End> {
    loop {
        visits -= u32::from(machine.at.pc == address);
        if visits == 0 {
            return Ok(());
        }
        machine.step_watched(budget, |block, index, event| {
            hamming.follow(&block.marks[index], &event);
        })?;
    }
}
