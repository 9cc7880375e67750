//! Positions on Earth as sorted-set scores.
//!
//! A score interleaves 26 bits each of longitude and latitude, so a grid cell of any size is one
//! range of scores. Clients see scores, decoded positions and distances, so the constants and the
//! order of floating-point operations are those of Redis.

mod search;

use std::f64::consts::PI;

pub use search::{Area, Shape};

const EARTH_RADIUS_METERS: f64 = 6_372_797.560_856;
const RADIANS_PER_DEGREE: f64 = PI / 180.0;
const BITS_PER_AXIS: u32 = 26;

const LONGITUDE: Axis = Axis { limit: 180.0 };
/// Scores cover the latitudes of the Web Mercator map.
const LATITUDE: Axis = Axis { limit: 85.051_128_78 };
/// The standard text form covers them all.
const STANDARD_LATITUDE: Axis = Axis { limit: 90.0 };

/// A position that a score can hold, in degrees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    longitude: f64,
    latitude: f64,
}

impl Point {
    /// `None` if the position is off the map.
    pub fn new(longitude: f64, latitude: f64) -> Option<Self> {
        (longitude.abs() <= LONGITUDE.limit && latitude.abs() <= LATITUDE.limit)
            .then_some(Self { longitude, latitude })
    }

    /// The middle of the smallest cell that `score` names. Every score names some position.
    pub fn from_score(score: f64) -> Self {
        let bits = if score < 0.0 { score as i64 as u64 } else { score as u64 };
        Self {
            longitude: LONGITUDE.middle(even_bits(bits >> 1)),
            latitude: LATITUDE.middle(even_bits(bits)),
        }
    }

    pub fn longitude(self) -> f64 {
        self.longitude
    }

    pub fn latitude(self) -> f64 {
        self.latitude
    }

    pub fn score(self) -> f64 {
        self.bits(LATITUDE) as f64
    }

    /// The standard geohash: ten significant characters and a zero.
    pub fn text(self) -> [u8; 11] {
        const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let bits = self.bits(STANDARD_LATITUDE) >> 2 << 5;
        std::array::from_fn(|index| ALPHABET[(bits >> (50 - 5 * index)) as usize % 32])
    }

    /// The great-circle distance, by the haversine formula.
    pub fn meters_to(self, other: Self) -> f64 {
        let half_sine = |from: f64, to: f64| ((radians(to) - radians(from)) / 2.0).sin();
        let across = half_sine(self.longitude, other.longitude);
        if across == 0.0 {
            return self.meridian_meters_to(other);
        }
        let along = half_sine(self.latitude, other.latitude);
        let narrowing = radians(self.latitude).cos() * radians(other.latitude).cos();
        let haversine = along * along + narrowing * across * across;
        2.0 * EARTH_RADIUS_METERS * haversine.min(1.0).sqrt().asin()
    }

    /// Whether `other` is surely more than `meters` away. Taylor series that fall short stand in
    /// for sines and cosines, so this is quick, and decides nearly all places that are farther.
    fn is_beyond(self, other: Self, meters: f64) -> bool {
        let half_sine = |degrees: f64| {
            let x = radians(degrees.abs()) / 2.0;
            (x - x * x * x * (1.0 / 6.0)).max(0.0)
        };
        let cosine = |degrees: f64| {
            let square = radians(degrees) * radians(degrees);
            1.0 - square * (0.5 - square * (1.0 / 24.0 - square * (1.0 / 720.0)))
        };
        let across = half_sine(other.longitude - self.longitude);
        let along = half_sine(other.latitude - self.latitude);
        let narrowing = cosine(self.latitude) * cosine(other.latitude);
        // The extra meter covers rounding.
        let half_angle = (meters + 1.0) * (0.5 / EARTH_RADIUS_METERS);
        along * along + narrowing * across * across > half_angle * half_angle
    }

    fn meridian_meters_to(self, other: Self) -> f64 {
        EARTH_RADIUS_METERS * (radians(other.latitude) - radians(self.latitude)).abs()
    }

    fn bits(self, latitude: Axis) -> u64 {
        interleave(
            LONGITUDE.cell(self.longitude, BITS_PER_AXIS),
            latitude.cell(self.latitude, BITS_PER_AXIS),
        )
    }
}

/// The degrees from `-limit` to `limit`, cut into `2^bits` cells.
#[derive(Clone, Copy)]
struct Axis {
    limit: f64,
}

impl Axis {
    /// The upper limit itself falls one cell past the grid, as it does in Redis.
    fn cell(self, degrees: f64, bits: u32) -> u32 {
        ((degrees + self.limit) / (2.0 * self.limit) * f64::from(1 << bits)) as u32
    }

    fn edges(self, cell: u32, bits: u32) -> (f64, f64) {
        let edge = |cell: f64| cell / f64::from(1 << bits) * (2.0 * self.limit) - self.limit;
        (edge(cell.into()), edge(f64::from(cell) + 1.0))
    }

    fn middle(self, cell: u32) -> f64 {
        let (low, high) = self.edges(cell, BITS_PER_AXIS);
        ((low + high) / 2.0).clamp(-self.limit, self.limit)
    }
}

fn radians(degrees: f64) -> f64 {
    degrees * RADIANS_PER_DEGREE
}

/// `RUNS[n]` selects alternate runs of `2^n` bits.
const RUNS: [u64; 6] = {
    let mut masks = [0; 6];
    let mut level = 0;
    while level < masks.len() {
        masks[level] = u64::MAX / ((1 << (1 << level)) + 1);
        level += 1;
    }
    masks
};

fn interleave(column: u32, row: u32) -> u64 {
    let spread = |half: u32| {
        (0..5)
            .rev()
            .fold(u64::from(half), |bits, level| (bits | bits << (1 << level)) & RUNS[level])
    };
    spread(column) << 1 | spread(row)
}

fn even_bits(bits: u64) -> u32 {
    (0..5).fold(bits & RUNS[0], |bits, level| (bits | bits >> (1 << level)) & RUNS[level + 1])
        as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_gives_the_results_of_redis() {
        let score = Point::new(13.361389, 38.115556).unwrap().score();
        assert_eq!(score, 3479099956230698.0);
        let palermo = Point::from_score(score);
        assert_eq!((palermo.longitude, palermo.latitude), (13.361389338970184, 38.1155563954963));
        assert_eq!(&palermo.text(), b"sqc8b49rny0");
        let meters = palermo.meters_to(Point::from_score(3479447370796909.0));
        assert_eq!(format!("{meters:.4}"), "166274.1516");
    }

    #[test]
    fn the_quick_test_of_distance_errs_only_on_the_safe_side() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut around = |reach: f64| (rng.f64() * 2.0 - 1.0) * reach;
        for spread in [1e-6, 0.1, 3.0, 400.0].repeat(5000) {
            let from = Point::new(around(180.0), around(LATITUDE.limit)).unwrap();
            let to = Point::new(from.longitude + around(spread), from.latitude + around(spread));
            let Some((to, meters)) = to.map(|to| (to, from.meters_to(to))) else { continue };
            assert!(!from.is_beyond(to, meters), "{from:?} {to:?}");
            assert!(!(1e3..1e6).contains(&meters) || from.is_beyond(to, meters * 0.95));
        }
    }

    #[test]
    fn the_edges_of_the_map_are_on_it() {
        let corner = Point::new(180.0, 85.05112878).unwrap();
        assert_eq!(corner.score(), 13510798882111488.0);
        assert_eq!(Point::from_score(corner.score()), corner);
        assert_eq!(Point::from_score(-5.0), corner);
        assert_eq!(Point::new(-180.0, -85.05112878).unwrap().score(), 0.0);
        assert_eq!(Point::new(180.1, 0.0), None);
        assert_eq!(Point::new(0.0, -85.06), None);
    }
}
