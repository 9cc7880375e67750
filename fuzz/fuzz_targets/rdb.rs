//! Snapshots and RESTORE payloads. Whatever is accepted must survive being written out again.

#![no_main]

use crc_fast::{CrcAlgorithm, checksum};
use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;
use mooli_rdb::payload::{Payload, dump};
use mooli_rdb::{Batch, Error, Fault, Reader};

fn rewrite(record: &Record) {
    let written = dump(record);
    let payload = Payload::verify(&written).expect("our checksum is right");
    let again =
        payload.record(record.key(), None, NodeLimits::default()).expect("our value is sound");
    // Members may come out in another order.
    assert_eq!(dump(&again).len(), written.len());
}

fn snapshot(bytes: &[u8]) -> Result<(), Error> {
    let (mut reader, mut batch) = (Reader::new(bytes)?, Batch::default());
    while reader.fill(&mut batch)? {
        let outcome = batch.decode(NodeLimits::default(), |entry| {
            rewrite(&entry.record);
            Ok(())
        });
        let ran_out = matches!(outcome, Err(Error::Rejected { fault: Fault::Truncated, .. }));
        assert!(!ran_out, "skipping and decoding agree on where an item ends");
        outcome?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = snapshot(bytes);
    for version in [14u16, 80] {
        let mut payload = [bytes, &version.to_le_bytes()].concat();
        payload.extend(checksum(CrcAlgorithm::Crc64Redis, &payload).to_le_bytes());
        let payload = Payload::verify(&payload).expect("the checksum was just made");
        let _ = payload.functions();
        if let Ok(record) = payload.record(b"key", None, NodeLimits::default()) {
            rewrite(&record);
        }
    }
});
