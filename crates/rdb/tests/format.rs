//! Decodes payloads spelled out byte by byte, and snapshots that the writer made.
//! What real servers write is checked against them, in the root package's `peers` tests.

use mooli_collections::hash::Hash;
use mooli_collections::list::List;
use mooli_collections::set::Set;
use mooli_collections::stream::{self, NodeLimits, Pending, Progress, Stream, StreamId};
use mooli_collections::zset::ZSet;
use mooli_collections::{Element, Kind, Record, string};
use mooli_rdb::payload::{Payload, dump};
use mooli_rdb::{Batch, Error, Fault, Reader, Version, Writer};

fn restore_as(version: u16, body: &[u8]) -> Result<Record, Fault> {
    let mut bytes = [body, &version.to_le_bytes()].concat();
    bytes.extend(crc_fast::checksum(crc_fast::CrcAlgorithm::Crc64Redis, &bytes).to_le_bytes());
    Payload::verify(&bytes).unwrap().record(b"k", None, NodeLimits::default())
}

fn restore(body: &[u8]) -> Result<Record, Fault> {
    restore_as(14, body)
}

fn show(record: &Record) -> String {
    let text = |element: Element| element.text().escape_ascii().to_string();
    let words: Vec<_> = match record.kind() {
        Kind::String => vec![text(string::read(record).into())],
        Kind::List => List::new(record).iter().map(text).collect(),
        Kind::Set => Set::new(record).iter().map(text).collect(),
        Kind::ZSet => ZSet::of(record)
            .iter()
            .map(|e| format!("{}={}", text(e.member[..].into()), e.score))
            .collect(),
        Kind::Hash => (Hash::new(record).iter())
            .map(|f| (f, f.deadline.map(|ms| format!("@{ms}")).unwrap_or_default()))
            .map(|(f, deadline)| format!("{}={}{deadline}", text(f.name), text(f.value)))
            .collect(),
        Kind::Stream => vec![dump(record).escape_ascii().to_string()],
    };
    format!("{} {}", record.kind().name(), words.join(" "))
}

/// "a", then 5.
const ZIPLIST: &[u8] = b"\x10\x10\0\0\0\x0d\0\0\0\x02\0\x00\x01a\x03\xf6\xff";
const LISTPACK: &[u8] = b"\x0c\x0c\0\0\0\x02\0\x81a\x02\x05\x01\xff";
/// "a", 5, 100.
const TRIPLE: &[u8] = b"\x0e\x0e\0\0\0\x03\0\x81a\x02\x05\x01\x64\x01\xff";
const TIME: &[u8] = b"\x64\0\0\0\0\0\0\0";

fn samples() -> Vec<(Vec<u8>, &'static str)> {
    let samples: [(&[&[u8]], &str); 20] = [
        (&[b"\x00\x02hi"], "string hi"),
        (&[b"\x00\xc1\x18\xfc"], "string -1000"),
        (&[b"\x00\xc3\x04\x05\x00a\x40\x00"], "string aaaaa"),
        (&[b"\x01\x02\x01a\xc0\x05"], "list a 5"),
        (&[b"\x02\x01\x01a"], "set a"),
        (&[b"\x03\x02\x01a\x031.5\x01b\xfe"], "zset a=1.5 b=inf"),
        (&[b"\x04\x01\x01a\x01b"], "hash a=b"),
        (&[b"\x05\x01\x01a", &2.5f64.to_le_bytes()], "zset a=2.5"),
        (&[b"\x09\x09\x01\x01a\x01\x02b..\xff"], "hash a=b"),
        (&[b"\x0a", ZIPLIST], "list a 5"),
        (&[b"\x0b\x0c\x02\0\0\0\x02\0\0\0\xff\xff\x07\0"], "set -1 7"),
        (&[b"\x0c", ZIPLIST], "zset a=5"),
        (&[b"\x0d", ZIPLIST], "hash a=5"),
        (&[b"\x0e\x02", ZIPLIST, ZIPLIST], "list a 5 a 5"),
        (&[b"\x10", LISTPACK], "hash a=5"),
        (&[b"\x11", LISTPACK], "zset a=5"),
        (&[b"\x12\x02\x02", LISTPACK, b"\x01\x03big"], "list a 5 big"),
        (&[b"\x16\x01\x40\x64\x01a\x01b"], "hash a=b@100"),
        (&[b"\x18", TIME, b"\x01\x03\x01a\x01b"], "hash a=b@102"),
        (&[b"\x19", TIME, TRIPLE], "hash a=5@100"),
    ];
    samples.into_iter().map(|(parts, shown)| (parts.concat(), shown)).collect()
}

fn sample_stream(entries: u64) -> Record {
    let mut stream = Stream::default();
    for index in 1..=entries {
        let name = if index % 3 == 0 { "other" } else { "name" };
        let (id, pairs) =
            (StreamId::new(index * 1000, 7 % index), [[name.into(), index.to_string()]]);
        stream.entries.append(id, &pairs, NodeLimits::default()).unwrap();
    }
    let last_id = StreamId::new(1000, 0);
    let group = stream.add_group(b"g", Progress { last_id, entries_read: Some(1) }).unwrap();
    let (consumer, _) = group.see_consumer(b"c", 5);
    group.set_pending(last_id, Pending { consumer, delivery_time_ms: 4, delivery_count: 2 });
    stream::record(b"k", stream)
}

fn reloaded(record: &Record) -> Record {
    Payload::verify(&dump(record)).unwrap().record(b"k", None, NodeLimits::default()).unwrap()
}

fn body(record: &Record) -> Vec<u8> {
    let mut payload = dump(record);
    payload.truncate(payload.len() - 10);
    payload
}

#[test]
fn every_encoding_decodes_and_survives_a_dump() {
    for (body, shown) in samples() {
        let record = restore(&body).unwrap();
        assert_eq!(show(&record), shown);
        assert_eq!(show(&reloaded(&record)), shown);
    }
    let valkey = restore_as(80, &[b"\x16\x01\x01a\x01b", TIME].concat());
    assert_eq!(show(&valkey.unwrap()), "hash a=b@100");
}

#[test]
fn a_stream_survives_a_dump() {
    let record = reloaded(&sample_stream(250));
    let stream = stream::read(&record);
    assert_eq!((stream.entries.len(), stream.group(b"g").unwrap().pending_count()), (250, 1));
    assert_eq!(dump(&record), dump(&sample_stream(250)));
}

#[test]
fn impossible_values_are_rejected() {
    let cases: [(&[&[u8]], &str); 11] = [
        (&[b"\x01\x00"], "the collection is empty"),
        (&[b"\x01\x81\xff\xff\xff\xff\xff\xff\xff\xff\x01a"], "the data ends too early"),
        (&[b"\x00\x80\x7f\xff\xff\xff"], "the data ends too early"),
        (&[b"\x02\x02\x011\xc0\x01"], "a member is repeated"),
        (&[b"\x04\x02\x01a\x01b\x01a\x01c"], "a field is repeated"),
        (&[b"\x03\x02\x01a\x011\x01a\x012"], "a member is repeated"),
        (&[b"\x05\x01\x01a", &f64::NAN.to_le_bytes()], "a score is not a number"),
        (&[b"\x0b\x0c\x02\0\0\0\x02\0\0\0\x07\0\x07\0"], "broken packed container"),
        (&[b"\x10", TRIPLE], "a packed container ends in the middle of an element"),
        (&[b"\x1c\x01"], "mooli cannot hold a value of type array"),
        (
            &[b"\x07\x81\xbd\xe7\x2d\xa2\xbb\x1e\xb4\x00"],
            "mooli cannot hold a value of the module type vectorset",
        ),
    ];
    for (parts, problem) in cases {
        assert_eq!(restore(&parts.concat()).unwrap_err().to_string(), problem);
    }
}

#[test]
fn whatever_a_changed_payload_decodes_to_is_a_sound_value() {
    for body in samples().into_iter().map(|(body, _)| body).chain([body(&sample_stream(3))]) {
        for at in 0..body.len() {
            assert!(restore(&body[..at]).is_err());
            for byte in [0, 1, 2, 0x3f, 0x40, 0x7f, 0x80, 0x81, 0xc3, 0xf0, 0xf4, 0xfe, 0xff] {
                let mut changed = body.clone();
                changed[at] = byte;
                if let Ok(record) = restore(&changed) {
                    assert_eq!(dump(&reloaded(&record)).len(), dump(&record).len());
                }
            }
        }
    }
}

fn snapshot(records: &[Record]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), Version::PORTABLE);
    writer.aux("answer", 42);
    writer.function(b"source");
    for (index, record) in records.iter().enumerate() {
        writer.record(index as u64 / 1000 % 3, record);
    }
    let version = writer.needed_version();
    let mut bytes = writer.finish(version).unwrap();
    bytes[..9].copy_from_slice(&version.magic());
    bytes
}

fn load(bytes: &[u8]) -> Result<(Reader<&[u8]>, Vec<Record>), Error> {
    let (mut reader, mut batch, mut records) = (Reader::new(bytes)?, Batch::default(), Vec::new());
    while reader.fill(&mut batch)? {
        batch.decode(NodeLimits::default(), |entry| {
            assert_eq!(entry.database, records.len() as u64 / 1000 % 3);
            records.push(entry.record);
            Ok(())
        })?;
    }
    Ok((reader, records))
}

#[test]
fn a_snapshot_of_many_batches_reads_back_and_ends_where_it_should() {
    let record = |index: u64| {
        let len = if index == 5000 { 2 << 20 } else { 100 };
        string::record(index.to_string().as_bytes(), &vec![index as u8; len], Some(index))
    };
    let mut records: Vec<_> = (0..9000).map(record).collect();
    records.extend(samples().iter().map(|(body, _)| restore(body).unwrap()));
    records.push(sample_stream(250));
    let bytes = snapshot(&records);
    let followed = [&bytes[..], b"*1\r\n"].concat();

    let (reader, loaded) = load(&followed).unwrap();

    let whole = |record: &Record| (record.key().to_vec(), record.deadline(), dump(record));
    assert!(loaded.iter().map(whole).eq(records.iter().map(whole)));
    assert_eq!((reader.offset(), reader.version()), (bytes.len() as u64, Version::FIELD_DEADLINES));
    assert_eq!(reader.metadata.aux("answer"), Some(&b"42"[..]));
    assert_eq!(reader.metadata.functions, [b"source"]);
}

#[test]
fn every_changed_byte_and_every_cut_is_noticed() {
    let bytes = snapshot(&[string::record(b"k", b"value", Some(7)), sample_stream(3)]);
    assert!(bytes.starts_with(b"REDIS0011"));
    let verify = |bytes: &[u8]| {
        let (mut reader, mut batch) = (Reader::new(bytes)?, Batch::default());
        while reader.fill(&mut batch)? {}
        Ok::<_, Error>(())
    };
    verify(&bytes).unwrap();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        assert!(verify(&changed).is_err() && verify(&bytes[..at]).is_err(), "byte {at}");
    }
}

#[test]
fn an_unknown_type_is_reported_with_its_key_and_offset() {
    let error = load(b"REDIS0014\xfe\x00\x1c\x04grid\x01").map(drop).unwrap_err();
    assert_eq!(error.to_string(), "key \"grid\": mooli cannot hold a value of type array");
    assert!(matches!(error, Error::Rejected { offset: 11, .. }));
}
