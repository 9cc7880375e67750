//! An ACL file that lives in memory.

use std::cell::RefCell;
use std::io;

use mooli_engine::acl::Services;
use mooli_fuzz::engine::inspect;
use mooli_transcript::Rig;

thread_local!(pub static FILE: RefCell<Vec<u8>> = RefCell::default());

pub const SERVICES: Services = Services {
    read_file: |_| Ok(FILE.with_borrow(Vec::clone)),
    replace_file: |_, text| {
        FILE.set(text.into());
        Ok(())
    },
    rewrite_config: |_| Err(io::ErrorKind::NotFound.into()),
    fill_random: |_| Ok(()),
};

/// Panics unless the users survive being saved and loaded.
pub fn check_users(rig: &Rig) {
    let acl = |word: &[u8]| inspect(rig, 0, &[b"ACL", word]).ok().unwrap();
    let before = acl(b"LIST");
    acl(b"SAVE");
    acl(b"LOAD");
    assert_eq!(acl(b"LIST"), before);
}
