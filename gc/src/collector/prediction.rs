//! Predicting the next value of a series from its recent ones.

/// A decaying average, and the decaying average of the distance from it.
#[derive(Clone, Copy)]
pub(super) struct Series {
    mean: f64,
    deviation: f64,
    last: f64,
    samples: u32,
}

/// The weight of the newest sample.
const WEIGHT: f64 = 0.3;

impl Series {
    /// `guess` stands in until the first sample.
    pub const fn guessing(guess: f64) -> Series {
        Series { mean: guess, deviation: 0.0, last: guess, samples: 0 }
    }

    /// A rate over nothing is not a number, and is ignored.
    pub fn add(&mut self, sample: f64) {
        if !sample.is_finite() {
            return;
        }
        if self.samples == 0 {
            (self.mean, self.deviation) = (sample, sample / 8.0);
        } else {
            // One hiccup should not be believed for long; a lasting change still shows within a few samples.
            let sample =
                if self.mean > 0.0 && self.last < 2.0 * self.mean { sample.min(3.0 * self.mean) } else { sample };
            self.deviation += WEIGHT / 2.0 * ((sample - self.mean).abs() - self.deviation);
            self.mean += WEIGHT * (sample - self.mean);
        }
        (self.last, self.samples) = (sample, self.samples.saturating_add(1));
    }

    pub fn is_measured(&self) -> bool {
        self.samples > 0
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    pub fn last(&self) -> f64 {
        self.last
    }

    /// A value that the next sample will seldom exceed.
    pub fn high(&self) -> f64 {
        (self.mean + 2.0 * self.deviation).max(self.last)
    }
}
