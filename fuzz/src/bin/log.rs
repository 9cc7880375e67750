//! Log segments and Redis' append-only files, read as start-up reads them.
//!
//! A fuzzer cannot guess checksums, so the input is also tried as the payloads of
//! valid frames, built here from the format's specification.

#![no_main]

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crc_fast::crc32_iscsi as crc32c;
use mooli_persist::{Access, Disk, DiskFile, check_on};

const SEGMENT: &str = "dump.rdb.000001.log";
const HISTORY: [u8; 16] = [7; 16];

/// A read-only disk with one file.
#[derive(Clone)]
struct OneFile(&'static str, Arc<[u8]>);

fn read_only<T>() -> io::Result<T> {
    panic!("checking does not write")
}

impl Disk for OneFile {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(vec![self.0.into()])
    }

    fn open(&self, name: &str, _: Access) -> io::Result<Box<dyn DiskFile>> {
        if name == self.0 {
            Ok(Box::new(self.clone()))
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        read_only()
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        read_only()
    }

    fn sync(&self) -> io::Result<()> {
        read_only()
    }
}

impl DiskFile for OneFile {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.1.len() as u64)
    }

    fn modified(&self) -> io::Result<SystemTime> {
        Ok(SystemTime::UNIX_EPOCH)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.get(offset as usize..).unwrap_or_default().read(buffer)
    }

    fn write_at(&self, _: u64, _: &[u8], _: &[u8]) -> io::Result<()> {
        read_only()
    }

    fn reserve(&self, _: u64) -> io::Result<()> {
        read_only()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        read_only()
    }

    fn sync(&self) -> io::Result<()> {
        read_only()
    }

    fn try_lock(&self) -> io::Result<bool> {
        read_only()
    }
}

fn segment<'a>(payloads: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut bytes = [&b"MOOLILOG\x01\0\0\0\0\0\0\0"[..], &HISTORY, &[0; 16]].concat();
    bytes.extend(crc32c(&bytes).to_le_bytes());
    for payload in payloads {
        let (len, offset) = (payload.len() as u64, bytes.len() as u64);
        let synced = if len % 2 == 0 { offset } else { 0 };
        let head = [&len.to_le_bytes()[..], &synced.to_le_bytes(), &crc32c(payload).to_le_bytes()]
            .concat();
        let checksum = crc32c(&[&head[..], &HISTORY, &offset.to_le_bytes()].concat());
        bytes.extend([&head[..], &checksum.to_le_bytes(), payload].concat());
    }
    bytes
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let check = |name, bytes: &[u8]| drop(check_on(Arc::new(OneFile(name, bytes.into())), None));
    for name in [SEGMENT, "appendonly.aof", "appendonlydir/appendonly.aof.manifest"] {
        check(name, bytes);
    }
    check(SEGMENT, &[&segment([].into_iter())[..], bytes].concat());

    let [low, high, len, fill, payloads @ ..] = bytes else { return };
    let mut framed = segment(payloads.split(|&byte| byte == b'|'));
    check(SEGMENT, &framed);
    let start = usize::from(u16::from_le_bytes([*low, *high])) % framed.len();
    framed
        .iter_mut()
        .skip(start)
        .take(usize::from(*len).pow(2) / 32)
        .for_each(|byte| *byte = *fill);
    check(SEGMENT, &framed);
});
