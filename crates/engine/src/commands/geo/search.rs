//! Commands that find the places in a circle or a box.

use std::ops::Bound;

use mooli_collections::geohash::{Area, Point, Shape};
use mooli_collections::zset::{self, Entry, ZSet};
use mooli_resp::Reply;

use super::{GeoError, locate, point, reply_distance, reply_point, unit_meters};
use crate::commands::zset::{read, store};
use crate::{Args, Arity, Command, Context, Error, Flags, Key, Keys, Result};

pub const GEOSEARCH: Command =
    Command::new("geosearch", |cx, args| run(cx, args, Form::Search, false))
        .summary("Lists the places in a circle or a box.")
        .syntax(
            "key <FROMMEMBER member | FROMLONLAT longitude latitude> \
         <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> \
         [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
        )
        .arity(Arity::AtLeast(7))
        .keys(&[Keys::at(1).read()])
        .flags(&[Flags::READONLY]);

pub const GEOSEARCHSTORE: Command =
    Command::new("geosearchstore", |cx, args| run(cx, args, Form::Search, true))
        .summary("Stores the places in a circle or a box, or their distances.")
        .syntax(
            "destination source <FROMMEMBER member | FROMLONLAT longitude latitude> \
             <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> \
             [ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
        )
        .arity(Arity::AtLeast(8))
        .keys(&[Keys::at(1).overwrite(), Keys::at(2).read()])
        .flags(&[Flags::WRITE, Flags::DENYOOM]);

pub const GEORADIUS: Command =
    Command::new("georadius", |cx, args| run(cx, args, Form::AroundPoint, true))
        .summary("Lists or stores the places near a position.")
        .syntax(
            "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
        )
        .arity(Arity::AtLeast(6))
        .keys(&[Keys::at(1).read(), Keys::found_by(find_destination::<6>).overwrite()])
        .flags(&[Flags::WRITE, Flags::DENYOOM])
        .replaced_by("GEOSEARCH or GEOSEARCHSTORE with BYRADIUS");

pub const GEORADIUS_RO: Command = Command {
    name: "georadius_ro",
    handler: |cx, args| run(cx, args, Form::AroundPoint, false),
    ..GEOSEARCH
}
.summary("Lists the places near a position.")
.syntax(
    "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC]",
)
.arity(Arity::AtLeast(6))
.replaced_by("GEOSEARCH with BYRADIUS");

pub const GEORADIUSBYMEMBER: Command = Command {
    name: "georadiusbymember",
    handler: |cx, args| run(cx, args, Form::AroundMember, true),
    ..GEORADIUS
}
.summary("Lists or stores the places near another.")
.syntax(
    "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC] [STORE key | STOREDIST key]",
)
.arity(Arity::AtLeast(5))
.keys(&[Keys::at(1).read(), Keys::found_by(find_destination::<5>).overwrite()])
.replaced_by("GEOSEARCH or GEOSEARCHSTORE with FROMMEMBER and BYRADIUS");

pub const GEORADIUSBYMEMBER_RO: Command = Command {
    name: "georadiusbymember_ro",
    handler: |cx, args| run(cx, args, Form::AroundMember, false),
    ..GEOSEARCH
}
.summary("Lists the places near another.")
.syntax(
    "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
             [COUNT count [ANY]] [ASC | DESC]",
)
.arity(Arity::AtLeast(5))
.replaced_by("GEOSEARCH with FROMMEMBER and BYRADIUS");

/// Finds the key after the last STORE or STOREDIST among the words from `OPTIONS` on.
fn find_destination<const OPTIONS: usize>(words: &[&[u8]], found: &mut dyn FnMut(usize)) {
    let (mut at, mut destination) = (OPTIONS, None);
    while at + 1 < words.len() {
        if words[at].eq_ignore_ascii_case(b"STORE") || words[at].eq_ignore_ascii_case(b"STOREDIST")
        {
            at += 1;
            destination = Some(at);
        }
        at += 1;
    }
    destination.into_iter().for_each(found);
}

/// How a command names its area.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    AroundPoint,
    AroundMember,
    /// With options.
    Search,
}

fn run(cx: &mut Context, mut args: Args, form: Form, may_store: bool) -> Result<()> {
    let mut search = Search::default();
    if form == Form::Search && may_store {
        search.destination = Some(args.key()?);
    }
    // Redis looks at the key first, and finds a centre's member as soon as it reads its name.
    let set = read(cx.keyspace, args.key()?)?;
    search.parse(args, set, form, may_store)?;

    let places = search.find(set);
    let Some(destination) = search.destination else {
        search.reply(cx.reply, &places);
        return Ok(());
    };
    let entries = places.iter().map(|place| Entry {
        score: if search.store_distances {
            place.meters / search.unit_meters
        } else {
            place.entry.score
        },
        ..place.entry
    });
    let result = zset::record(destination.bytes, entries);
    store(
        cx,
        destination,
        result,
        if form == Form::Search { "geosearchstore" } else { "georadiusstore" },
    );
    Ok(())
}

#[derive(Clone, Copy)]
enum Center {
    Given(Point),
    /// The member of a missing key has no position.
    Member(Option<Point>),
}

#[derive(Default)]
struct Search<'a> {
    center: Option<Center>,
    shape: Option<Shape>,
    unit_meters: f64,
    farthest_first: Option<bool>,
    count: Option<usize>,
    /// Stop at the first `count` places found, which need not be the nearest.
    any: bool,
    with_distance: bool,
    with_score: bool,
    with_point: bool,
    destination: Option<Key<'a>>,
    store_distances: bool,
}

struct Place<'a> {
    entry: Entry<'a>,
    meters: f64,
    /// How many were found before it, which settles ties.
    sequence: usize,
}

impl<'a> Search<'a> {
    fn parse(&mut self, mut args: Args<'a>, set: ZSet, form: Form, may_store: bool) -> Result<()> {
        match form {
            Form::AroundPoint => {
                self.center = Some(Center::Given(point(&mut args)?));
                self.read_circle(&mut args)?;
            }
            // Redis does not check the radius in this case.
            Form::AroundMember if set.is_empty() => drop(args.split(3)?),
            Form::AroundMember => {
                self.read_member(&mut args, set)?;
                self.read_circle(&mut args)?;
            }
            Form::Search => {}
        }
        while !args.is_empty() {
            let known = self.read_listing_option(&mut args)?
                || (may_store && self.read_store_option(&mut args, form)?)
                || (form == Form::Search && self.read_area_option(&mut args, set)?);
            if !known {
                return Err(Error::Syntax);
            }
        }
        Ok(self.check(form, args.words()[0])?)
    }

    fn check(&self, form: Form, command: &[u8]) -> Result<(), GeoError> {
        let unspecified =
            |options| Err(GeoError::Unspecified(options, String::from_utf8_lossy(command).into()));
        let stores_details = self.destination.is_some() && self.detail_count() > 0;
        match form {
            Form::Search if stores_details => Err(GeoError::DetailsWhenStoring("GEOSEARCHSTORE")),
            _ if stores_details => Err(GeoError::DetailsWhenStoring("STORE option in GEORADIUS")),
            Form::Search if self.center.is_none() => unspecified("FROMMEMBER or FROMLONLAT"),
            Form::Search if self.shape.is_none() => unspecified("BYRADIUS and BYBOX"),
            _ if self.any && self.count.is_none() => Err(GeoError::AnyWithoutCount),
            _ => Ok(()),
        }
    }

    fn read_listing_option(&mut self, args: &mut Args) -> Result<bool> {
        if args.eat("WITHDIST") {
            self.with_distance = true;
        } else if args.eat("WITHHASH") {
            self.with_score = true;
        } else if args.eat("WITHCOORD") {
            self.with_point = true;
        } else if args.eat("ANY") {
            self.any = true;
        } else if let Some(farthest_first) = args.choice(&[("ASC", false), ("DESC", true)]) {
            self.farthest_first = Some(farthest_first);
        } else if args.eat("COUNT") {
            self.count = Some(args.at_least(1, GeoError::BadCount)? as usize);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn read_store_option(&mut self, args: &mut Args<'a>, form: Form) -> Result<bool> {
        let distances = args.eat("STOREDIST");
        let found = distances || (form != Form::Search && args.eat("STORE"));
        if found {
            self.store_distances = distances;
            if form != Form::Search {
                self.destination = Some(args.key()?);
            }
        }
        Ok(found)
    }

    /// An option may be repeated, but not mixed with its rival.
    fn read_area_option(&mut self, args: &mut Args, set: ZSet) -> Result<bool> {
        let (center, shape, words) = (self.center, self.shape, args.len());
        if !matches!(center, Some(Center::Given(_))) && args.eat("FROMMEMBER") {
            self.read_member(args, set)?;
        } else if !matches!(center, Some(Center::Member(_))) && words > 2 && args.eat("FROMLONLAT")
        {
            self.center = Some(Center::Given(point(args)?));
        } else if !matches!(shape, Some(Shape::Box { .. })) && words > 2 && args.eat("BYRADIUS") {
            self.read_circle(args)?;
        } else if !matches!(shape, Some(Shape::Circle { .. })) && words > 3 && args.eat("BYBOX") {
            let [width, height] = self.read_meters(args, ["width", "height"], "height or width")?;
            self.shape = Some(Shape::Box { width, height });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn read_member(&mut self, args: &mut Args, set: ZSet) -> Result<()> {
        let point = locate(set, args.bytes()?);
        if point.is_none() && !set.is_empty() {
            return Err(GeoError::NoSuchMember.into());
        }
        self.center = Some(Center::Member(point));
        Ok(())
    }

    fn read_circle(&mut self, args: &mut Args) -> Result<()> {
        let [radius] = self.read_meters(args, ["radius"], "radius")?;
        self.shape = Some(Shape::Circle { radius });
        Ok(())
    }

    /// Reads some sizes and their unit. The names are for errors.
    fn read_meters<const N: usize>(
        &mut self,
        args: &mut Args,
        names: [&'static str; N],
        any_name: &'static str,
    ) -> Result<[f64; N]> {
        let mut sizes = [0.0; N];
        for (size, name) in sizes.iter_mut().zip(names) {
            *size = args.double().map_err(|_| GeoError::BadSize(name))?;
        }
        if sizes.iter().any(|&size| size < 0.0) {
            return Err(GeoError::NegativeSize(any_name).into());
        }
        self.unit_meters = unit_meters(args)?;
        Ok(sizes.map(|size| size * self.unit_meters))
    }

    fn find<'s>(&self, set: ZSet<'s>) -> Vec<Place<'s>> {
        let (Some(Center::Given(center) | Center::Member(Some(center))), Some(shape)) =
            (self.center, self.shape)
        else {
            return Vec::new();
        };
        let area = Area { center, shape };
        let count = self.count.unwrap_or(usize::MAX);
        let mut places: Vec<_> = (area.score_ranges().into_iter())
            .map(|cell| set.ranks_by_score(Bound::Included(cell.start), Bound::Excluded(cell.end)))
            .flat_map(|ranks| set.range(ranks))
            .enumerate()
            .filter_map(|(sequence, entry)| {
                let meters = area.distance_within(Point::from_score(entry.score))?;
                Some(Place { entry, meters, sequence })
            })
            .take(if self.any { count } else { usize::MAX })
            .collect();

        let wants_nearest = self.count.is_some() && !self.any;
        if let Some(farthest_first) = self.farthest_first.or(wants_nearest.then_some(false)) {
            let compare = |a: &Place, b: &Place| {
                let nearer = a.meters.total_cmp(&b.meters);
                if farthest_first { nearer.reverse() } else { nearer }
                    .then(a.sequence.cmp(&b.sequence))
            };
            if count < places.len() {
                places.select_nth_unstable_by(count, compare);
                places.truncate(count);
            }
            places.sort_unstable_by(compare);
        }
        places
    }

    fn detail_count(&self) -> usize {
        [self.with_distance, self.with_score, self.with_point].map(usize::from).iter().sum()
    }

    fn reply(&self, reply: &mut Reply, places: &[Place]) {
        let details = self.detail_count();
        reply.array(places.len());
        for Place { entry, meters, .. } in places {
            if details > 0 {
                reply.array(1 + details);
            }
            reply.bulk(entry.member);
            if self.with_distance {
                reply_distance(reply, meters / self.unit_meters);
            }
            if self.with_score {
                reply.integer(entry.score as i64);
            }
            if self.with_point {
                reply_point(reply, Point::from_score(entry.score));
            }
        }
    }
}
