//! Places on Earth, kept in a sorted set whose scores are geohashes.

mod search;

use mooli_collections::geohash::Point;
use mooli_collections::zset::ZSet;
use mooli_resp::Reply;

use super::zset::{AddOptions, read};
use crate::commands::shared::prefetch_members;
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Refusal, Result};

pub const COMMANDS: &[Command] = &[
    GEOADD,
    GEOPOS,
    GEOHASH,
    GEODIST,
    search::GEOSEARCH,
    search::GEOSEARCHSTORE,
    search::GEORADIUS,
    search::GEORADIUS_RO,
    search::GEORADIUSBYMEMBER,
    search::GEORADIUSBYMEMBER_RO,
];

#[derive(Debug, thiserror::Error)]
enum GeoError {
    #[error("ERR invalid longitude,latitude pair {0:.6},{1:.6}")]
    OffTheMap(f64, f64),
    #[error("ERR unsupported unit provided. please use M, KM, FT, MI")]
    BadUnit,
    #[error("ERR need numeric {0}")]
    BadSize(&'static str),
    #[error("ERR {0} cannot be negative")]
    NegativeSize(&'static str),
    #[error("ERR could not decode requested zset member")]
    NoSuchMember,
    #[error("ERR COUNT must be > 0")]
    BadCount,
    #[error("ERR the ANY argument requires COUNT argument")]
    AnyWithoutCount,
    #[error("ERR {0} is not compatible with WITHDIST, WITHHASH and WITHCOORD options")]
    DetailsWhenStoring(&'static str),
    #[error("ERR exactly one of {0} can be specified for {1}")]
    Unspecified(&'static str, String),
}

impl Refusal for GeoError {}

const GEOADD: Command = Command::new("geoadd", geoadd)
    .summary("Adds named places, or moves them.")
    .syntax("key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]")
    .arity(Arity::AtLeast(5))
    .keys(&[Keys::at(1).update()])
    .flags(&[Flags::WRITE, Flags::DENYOOM, Flags::MEMBER_LAST]);

fn geoadd(cx: &mut Context, mut args: Args) -> Result<()> {
    let key = args.key()?;
    let mut options = AddOptions::default();
    while options.read_shared(&mut args) {}
    if args.is_empty() || !args.len().is_multiple_of(3) || options.is_contradictory() {
        return Err(Error::Syntax);
    }
    let count = args.len() / 3;
    let mut place = || Ok((point(&mut args)?.score(), args.bytes()?));
    let first = place()?;
    let rest = (1..count).map(|_| place()).collect::<Result<Vec<_>>>()?;
    options.apply(cx, key, std::iter::once(first).chain(rest))
}

const GEOPOS: Command = Command::new("geopos", geopos)
    .summary("Gives the longitudes and latitudes of places.")
    .syntax("key [member [member ...]]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::at(1).read()])
    .flags(&[Flags::READONLY, Flags::MEMBER_FOLLOWS]);

fn geopos(cx: &mut Context, mut args: Args) -> Result<()> {
    prefetch_members(cx.keyspace, args);
    let set = read(cx.keyspace, args.key()?)?;
    cx.reply.array(args.len());
    for member in args.rest() {
        match locate(set, member) {
            Some(point) => reply_point(cx.reply, point),
            None => cx.reply.null_array(),
        }
    }
    Ok(())
}

const GEOHASH: Command = Command { name: "geohash", handler: geohash, ..GEOPOS }
    .summary("Gives the standard geohashes of places.");

fn geohash(cx: &mut Context, mut args: Args) -> Result<()> {
    prefetch_members(cx.keyspace, args);
    let set = read(cx.keyspace, args.key()?)?;
    cx.reply.array(args.len());
    for member in args.rest() {
        cx.reply.bulk_or_null(locate(set, member).map(Point::text));
    }
    Ok(())
}

const GEODIST: Command = Command { name: "geodist", handler: geodist, ..GEOPOS }
    .summary("Gives the distance between two places.")
    .syntax("key member1 member2 [M | KM | FT | MI]")
    .arity(Arity::AtLeast(4));

fn geodist(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let unit_meters = if args.len() == 1 { unit_meters(&mut args)? } else { 1.0 };
    args.end()?;
    let set = read(cx.keyspace, key)?;
    match locate(set, from).zip(locate(set, to)) {
        Some((from, to)) => reply_distance(cx.reply, from.meters_to(to) / unit_meters),
        None => cx.reply.null(),
    }
    Ok(())
}

fn locate(set: ZSet, member: &[u8]) -> Option<Point> {
    set.score(member).map(Point::from_score)
}

fn point(args: &mut Args) -> Result<Point> {
    let (longitude, latitude) = (args.double()?, args.double()?);
    Ok(Point::new(longitude, latitude).ok_or(GeoError::OffTheMap(longitude, latitude))?)
}

/// Reads a unit, and gives its length. The mile is Redis' rounded one.
fn unit_meters(args: &mut Args) -> Result<f64> {
    let units = [("M", 1.0), ("KM", 1000.0), ("FT", 0.3048), ("MI", 1609.34)];
    Ok(args.choice(&units).ok_or(GeoError::BadUnit)?)
}

fn reply_point(reply: &mut Reply, point: Point) {
    reply.array(2);
    reply.double(point.longitude());
    reply.double(point.latitude());
}

/// A distance is a string with four decimals, in RESP3 too.
fn reply_distance(reply: &mut Reply, distance: f64) {
    let scaled = (distance * 10_000.0).round_ties_even() as u64;
    let mut text = [0; 32];
    let mut len = 0;
    // The leading 1 keeps the fraction's zeros, and the point takes its place.
    for number in [scaled / 10_000, 10_000 + scaled % 10_000] {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number).as_bytes();
        text[len..][..digits.len()].copy_from_slice(digits);
        len += digits.len();
    }
    text[len - 5] = b'.';
    reply.bulk(&text[..len]);
}
