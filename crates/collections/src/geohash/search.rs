//! Which ranges of scores to read in order to find the points in an area.
//!
//! The grid is chosen so that the centre's cell and its eight neighbours cover the area. Unsorted
//! replies list points in the order of those cells, so grid and order are the ones Redis picks.

use std::ops::Range;

use super::{
    Axis, BITS_PER_AXIS, EARTH_RADIUS_METERS, LATITUDE, LONGITUDE, Point, RADIANS_PER_DEGREE,
    interleave, radians,
};

const HALF_EQUATOR_METERS: f64 = 20_037_726.37;

/// Steps east and north from the centre's cell.
const NEIGHBOURS: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// Sizes are in meters and not negative.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
}

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub center: Point,
    pub shape: Shape,
}

impl Area {
    /// The distance in meters from the centre to `point`, if that lies in the area.
    pub fn distance_within(&self, point: Point) -> Option<f64> {
        match self.shape {
            Shape::Circle { radius } if self.center.is_beyond(point, radius) => None,
            Shape::Circle { radius } => {
                Some(self.center.meters_to(point)).filter(|&meters| meters <= radius)
            }
            Shape::Box { width, height } => {
                let level = Point { latitude: point.latitude, ..self.center };
                let inside = point.meridian_meters_to(self.center) <= height / 2.0
                    && !point.is_beyond(level, width / 2.0)
                    && point.meters_to(level) <= width / 2.0;
                inside.then(|| self.center.meters_to(point))
            }
        }
    }

    /// Up to nine disjoint ranges of scores.
    pub fn score_ranges(&self) -> Vec<Range<f64>> {
        let (half_width, half_height, reach) = match self.shape {
            Shape::Circle { radius } => (radius, radius, radius),
            Shape::Box { width, height } => (width / 2.0, height / 2.0, width.hypot(height) / 2.0),
        };
        let Point { longitude, latitude } = self.center;
        let rise = half_height / EARTH_RADIUS_METERS / RADIANS_PER_DEGREE;
        let narrowest = radians(latitude.abs() + rise).cos();
        let run = half_width / EARTH_RADIUS_METERS / narrowest / RADIANS_PER_DEGREE;
        let columns = Extent { axis: LONGITUDE, center: longitude, reach: run };
        let rows = Extent { axis: LATITUDE, center: latitude, reach: rise };

        let mut bits = estimate_bits(reach, latitude);
        if bits > 1 && (columns.passes_neighbours(bits) || rows.passes_neighbours(bits)) {
            bits -= 1;
        }

        let scale = (1_u64 << (2 * (BITS_PER_AXIS - bits))) as f64;
        let mut ranges = Vec::with_capacity(NEIGHBOURS.len());
        for (east, north) in NEIGHBOURS {
            if columns.needs(east, bits) && rows.needs(north, bits) {
                let cell = interleave(columns.cell(east, bits), rows.cell(north, bits)) as f64;
                let range = cell * scale..(cell + 1.0) * scale;
                if !ranges.contains(&range) {
                    ranges.push(range);
                }
            }
        }
        ranges
    }
}

/// Bits per axis for cells somewhat larger than `reach` meters. Cells narrow towards the poles.
fn estimate_bits(reach: f64, latitude: f64) -> u32 {
    let doublings = std::iter::successors(Some(reach), |meters| Some(meters * 2.0))
        .take(2 * BITS_PER_AXIS as usize)
        .take_while(|&meters| meters < HALF_EQUATOR_METERS)
        .count() as u32;
    let margin = 1 + u32::from(latitude.abs() > 66.0) + u32::from(latitude.abs() > 80.0);
    doublings.saturating_sub(margin).clamp(1, BITS_PER_AXIS)
}

/// The degrees that an area spans on one axis.
struct Extent {
    axis: Axis,
    center: f64,
    reach: f64,
}

impl Extent {
    /// The cell `step` cells from the centre's. The grid wraps around.
    fn cell(&self, step: i32, bits: u32) -> u32 {
        let cell = self.axis.cell(self.center, bits);
        if step == 0 { cell } else { cell.wrapping_add_signed(step) % (1 << bits) }
    }

    fn passes_neighbours(&self, bits: u32) -> bool {
        self.axis.edges(self.cell(1, bits), bits).1 < self.center + self.reach
            || self.axis.edges(self.cell(-1, bits), bits).0 > self.center - self.reach
    }

    /// Whether the cell at `step` must be read.
    fn needs(&self, step: i32, bits: u32) -> bool {
        let (low, high) = self.axis.edges(self.cell(0, bits), bits);
        let stops_short = match step {
            -1 => low < self.center - self.reach,
            1 => high > self.center + self.reach,
            _ => false,
        };
        bits == 1 || !stops_short
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_in_an_area_is_in_exactly_one_range() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut around = |reach: f64| (rng.f64() * 2.0 - 1.0) * reach;
        let mut inside = 0;
        for round in 0..2000 {
            let center = Point::new(around(180.0), around(60.0)).unwrap();
            let meters = 10_f64.powf(3.5 + around(2.5));
            let shape = match round % 2 {
                0 => Shape::Circle { radius: meters },
                _ => Shape::Box { width: meters * 2.0, height: meters },
            };
            let area = Area { center, shape };
            let ranges = area.score_ranges();
            for _ in 0..20 {
                let longitude = (center.longitude + around(meters / 6e4) + 540.0) % 360.0 - 180.0;
                let latitude = center.latitude + around(meters / 1e5);
                let score = Point::new(longitude, latitude).unwrap().score();
                if area.distance_within(Point::from_score(score)).is_some() {
                    inside += 1;
                    let holders = ranges.iter().filter(|range| range.contains(&score));
                    assert_eq!(holders.count(), 1, "{area:?} {score}");
                }
            }
        }
        assert!(inside > 5000);
    }
}
