//! A fault on its way through the methods of a sweep.

#[derive(Clone, Copy)]
pub struct Task {
    /// The index of the fault in the sweep's list.
    pub fault: usize,
    /// The step of the golden run at which the first injection takes place.
    pub step: u64,
    /// Where the task last left the sparse lanes, if it ever has.
    pub departure: Option<Departure>,
}

/// Says where a lane has failed a guard, and so has left the golden path.
#[derive(Clone, Copy)]
pub struct Departure {
    /// The last checkpoint before the guard.
    pub checkpoint: usize,
    /// The fault that had the lane. Tasks that had been merged have the same one. They were equal
    /// in the live locations only, so they may go different ways from here.
    pub first_merged: usize,
    /// How often the task has left the lanes, this time included.
    pub count: u32,
}

impl Task {
    /// Returns this task after the lane of the fault `first_merged` has left the golden path.
    pub fn after_leaving(self, checkpoint: usize, first_merged: usize) -> Self {
        let count = self.departure.map_or(0, |earlier| earlier.count) + 1;
        Self { departure: Some(Departure { checkpoint, first_merged, count }), ..self }
    }
}
