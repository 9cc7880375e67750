//! The CLIENT subcommands of client-side caching.

use super::{on_or_off, subcommand};
use crate::client::Modes;
use crate::pubsub::tracking::{Selection, Tracker};
use crate::{Args, Arity, Command, Context, Error, Refusal, Result};

#[derive(Debug, thiserror::Error)]
enum TrackingError {
    #[error("ERR A client can only redirect to a single other client")]
    TwoRedirects,
    #[error("ERR The client ID you want redirect to does not exist")]
    NoSuchClient,
    #[error("ERR PREFIX option requires BCAST mode to be enabled")]
    PrefixWithoutBroadcast,
    #[error(
        "ERR You can't switch {0} before disabling tracking for this client, and then re-enabling it with a different mode."
    )]
    Switch(&'static str),
    #[error("ERR OPTIN and OPTOUT are not compatible with BCAST")]
    OptWithBroadcast,
    #[error("ERR You can't specify both OPTIN mode and OPTOUT mode")]
    OptInAndOut,
    #[error(
        "ERR Prefix '{0}' overlaps with {1} prefix '{2}'. Prefixes for a single client must not overlap."
    )]
    Overlap(String, &'static str, String),
    #[error(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled"
    )]
    NotTracking,
    #[error("ERR CLIENT CACHING {0} is only valid when tracking is enabled in {1} mode.")]
    WrongCaching(&'static str, &'static str),
}

impl Refusal for TrackingError {}

pub const TRACKING: Command = subcommand("tracking", 0, tracking)
    .summary("Turns on or off the invalidations that keep a client's cache fresh.")
    .syntax("<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]")
    .arity(Arity::AtLeast(3));

fn tracking(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut switch = args.split(1)?;
    let (mut redirect, mut prefixes, mut given) = (None, Vec::new(), [false; 4]);
    while !args.is_empty() {
        if args.len() > 1 && args.eat("REDIRECT") {
            if redirect.is_some() {
                return Err(TrackingError::TwoRedirects.into());
            }
            redirect = Some(
                cx.engine
                    .clients
                    .get(args.integer()? as u64)
                    .ok_or(TrackingError::NoSuchClient)?
                    .id,
            );
        } else if args.eat("PREFIX") {
            prefixes.push(args.bytes()?);
        } else {
            given[args
                .choice(&[("BCAST", 0), ("OPTIN", 1), ("OPTOUT", 2), ("NOLOOP", 3)])
                .ok_or(Error::Syntax)?] = true;
        }
    }
    let client = cx.session.client.clone();
    cx.session.modes -= Modes::CACHING;
    if !on_or_off(&mut switch)? {
        cx.session.modes -= Modes::TRACKING;
        cx.engine.tracking.set(client.id, None);
        cx.reply.ok();
        return Ok(());
    }
    let ([broadcast, opt_in, opt_out, no_loop], old) = (given, cx.engine.tracking.get(client.id));
    let was = old.as_ref().map(|old| old.selection);
    let selection = match (broadcast, opt_in, opt_out, was) {
        (false, ..) if !prefixes.is_empty() => Err(TrackingError::PrefixWithoutBroadcast),
        (.., Some(was)) if broadcast != (was == Selection::Broadcast) => {
            Err(TrackingError::Switch("BCAST mode on/off"))
        }
        (true, false, false, _) => Ok(Selection::Broadcast),
        (true, ..) => Err(TrackingError::OptWithBroadcast),
        (_, true, true, _) => Err(TrackingError::OptInAndOut),
        (_, true, _, Some(Selection::OptOut)) | (_, _, true, Some(Selection::OptIn)) => {
            Err(TrackingError::Switch("OPTIN/OPTOUT mode"))
        }
        (_, true, ..) => Ok(Selection::OptIn),
        (_, _, true, _) => Ok(Selection::OptOut),
        _ => Ok(Selection::All),
    }?;
    let mut all_prefixes = old.map(|old| old.prefixes).unwrap_or_default();
    check_overlaps(&prefixes, all_prefixes.iter().map(|prefix| &**prefix))?;
    all_prefixes.extend(
        prefixes
            .iter()
            .copied()
            .chain((broadcast && prefixes.is_empty()).then_some(&[][..]))
            .map(Into::into),
    );
    cx.session.modes |= Modes::TRACKING;
    cx.session.selection = selection;
    let tracker = Tracker {
        client,
        selection,
        prefixes: all_prefixes,
        redirect,
        redirect_is_broken: false,
        no_loop,
    };
    cx.engine.tracking.set(tracker.client.id, Some(tracker));
    cx.reply.ok();
    Ok(())
}

fn check_overlaps<'a>(
    new: &[&'a [u8]],
    existing: impl Iterator<Item = &'a [u8]>,
) -> Result<(), TrackingError> {
    // In sorted order, a prefix of anything is a prefix of what comes next.
    let existing = existing.map(|prefix| (prefix, usize::MAX));
    let mut all: Vec<_> = new.iter().copied().zip(0..).chain(existing).collect();
    all.sort_unstable();
    let overlap =
        all.array_windows().find(|[short, long]| long.0.starts_with(short.0) && short.1 != long.1);
    let Some(&(mut pair)) = overlap else { return Ok(()) };
    pair.sort_by_key(|(_, position)| *position);
    let [first, second] = pair.map(|(prefix, _)| String::from_utf8_lossy(prefix).into_owned());
    Err(TrackingError::Overlap(
        first,
        if pair[1].1 == usize::MAX { "an existing" } else { "another provided" },
        second,
    ))
}

pub const CACHING: Command = subcommand("caching", 1, caching)
    .summary("Says whether the next command's keys are tracked, in OPTIN or OPTOUT mode.")
    .syntax("<YES | NO>");

fn caching(cx: &mut Context, mut args: Args) -> Result<()> {
    if !cx.session.modes.contains(Modes::TRACKING) {
        return Err(TrackingError::NotTracking.into());
    }
    match (args.choice(&[("YES", true), ("NO", false)]).ok_or(Error::Syntax)?, cx.session.selection)
    {
        (true, Selection::OptIn) | (false, Selection::OptOut) => cx.session.modes |= Modes::CACHING,
        (true, _) => return Err(TrackingError::WrongCaching("YES", "OPTIN").into()),
        (false, _) => return Err(TrackingError::WrongCaching("NO", "OPTOUT").into()),
    }
    cx.reply.ok();
    Ok(())
}

fn redirect_id(tracker: Option<&Tracker>) -> i64 {
    tracker.map_or(-1, |tracker| tracker.redirect.unwrap_or(0) as i64)
}

pub const GETREDIR: Command = subcommand("getredir", 0, getredir)
    .summary("Returns the ID of the connection that gets this one's invalidations.");

fn getredir(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.integer(redirect_id(cx.engine.tracking.get(cx.session.client.id).as_ref()));
    Ok(())
}

pub const TRACKINGINFO: Command =
    subcommand("trackinginfo", 0, trackinginfo).summary("Describes the connection's tracking.");

fn trackinginfo(cx: &mut Context, _: Args) -> Result<()> {
    let (tracker, caching) =
        (cx.engine.tracking.get(cx.session.client.id), cx.session.modes.contains(Modes::CACHING));
    let flags = tracker.as_ref().map_or(vec![("off", true)], |tracker| {
        let is = |selection| tracker.selection == selection;
        vec![
            ("on", true),
            ("bcast", is(Selection::Broadcast)),
            ("optin", is(Selection::OptIn)),
            ("caching-yes", is(Selection::OptIn) && caching),
            ("optout", is(Selection::OptOut)),
            ("caching-no", is(Selection::OptOut) && caching),
            ("noloop", tracker.no_loop),
            ("broken_redirect", tracker.redirect_is_broken),
        ]
    });
    let flags = flags.iter().filter(|(_, set)| *set);
    cx.reply.map(3);
    cx.reply.field("flags").set(flags.clone().count());
    flags.for_each(|(name, _)| cx.reply.bulk(name));
    cx.reply.field("redirect").integer(redirect_id(tracker.as_ref()));
    cx.reply.field("prefixes").bulks(tracker.map(|tracker| tracker.prefixes).unwrap_or_default());
    Ok(())
}
