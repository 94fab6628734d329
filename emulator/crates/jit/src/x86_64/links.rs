//! Links, through which compiled code jumps to blocks that are compiled at another time.
//!
//! Finished code is never changed. It jumps through a link, which first leads back to the caller
//! and later to the compiled block.

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dynasmrt::{DynasmApi, DynasmLabelApi};
use faultlab_uop::Position;
use rustc_hash::FxHashMap;

use super::{Assembler, frame, pack_exit};

/// The number of links in the table for computed jumps, which is indexed by `pc / 2`.
const TABLE_SIZE: usize = 4096;
const CODE: i8 = offset_of!(Link, code) as i8;
const EXIT: i8 = offset_of!(Link, exit) as i8;

#[repr(C)]
pub struct Link {
    /// The address to jump to, with the address of the link in RDX.
    code: AtomicUsize,
    /// The exit to the link's position. Its low half is the PC.
    exit: u64,
}

/// The address of a link for each index. Where two blocks collide, the one that ran last has it.
pub struct Table([AtomicUsize; TABLE_SIZE]);

/// All links of a runtime. None is ever removed, so their addresses stay valid.
pub struct Links {
    by_position: FxHashMap<Position, Box<Link>>,
    table: Arc<Table>,
    /// The address of the code from `emit_unlinked`.
    unlinked: usize,
}

impl Table {
    /// Lets computed jumps to `at` find the link at this address.
    #[inline(always)]
    pub fn offer(&self, at: Position, link: usize) {
        let entry = &self.0[at.pc as usize / 2 % TABLE_SIZE];
        if at.mode == 0 && entry.load(Ordering::Relaxed) != link {
            entry.store(link, Ordering::Release);
        }
    }
}

impl Links {
    pub fn new(unlinked: usize) -> Self {
        let table = Arc::new(Table([const { AtomicUsize::new(0) }; TABLE_SIZE]));
        let mut links = Self { by_position: FxHashMap::default(), table, unlinked };
        let any = links.address_of(Position::default());
        links.table.0.iter().for_each(|entry| entry.store(any, Ordering::Relaxed));
        links
    }

    fn link(&mut self, at: Position) -> &Link {
        let new = || Box::new(Link { code: self.unlinked.into(), exit: pack_exit(at, None) });
        self.by_position.entry(at).or_insert_with(new)
    }

    pub fn address_of(&mut self, at: Position) -> usize {
        std::ptr::from_ref(self.link(at)) as usize
    }

    /// Makes the link of a position lead to the checked entry of its block.
    pub fn connect(&mut self, at: Position, entry: usize) {
        self.link(at).code.store(entry, Ordering::Release);
    }

    pub fn table(&self) -> Arc<Table> {
        Arc::clone(&self.table)
    }

    pub fn table_address(&self) -> usize {
        self.table.0.as_ptr() as usize
    }
}

/// Emits the code that a link leads to while its block is not compiled.
pub fn emit_unlinked(out: &mut Assembler) {
    asm!(out; mov rax, [BYTE rdx + EXIT]);
    frame::leave(out);
}

/// Adds `change` to the counter, and jumps through the link at this address.
pub fn jump(out: &mut Assembler, link: usize, change: i32) {
    asm!(out; mov rdx, QWORD link as i64; add counter, change; jmp QWORD [BYTE rdx + CODE]);
}

/// Works like `jump` if the table has the link of the PC in EAX, and otherwise keeps EAX.
pub fn jump_if_known(out: &mut Assembler, table: usize, change: i32) {
    asm!(out; mov ecx, eax; and ecx, 2 * (TABLE_SIZE as i32 - 1)
        ; mov rdx, QWORD table as i64; mov rdx, [rdx + rcx * 4]
        ; cmp eax, [BYTE rdx + EXIT]; jne >unknown
        ; add counter, change; jmp QWORD [BYTE rdx + CODE]; unknown:);
}
