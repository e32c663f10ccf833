//! GKE, whose logs a sink of Cloud Logging writes to a bucket.
//!
//! ```text
//! RUN/cloudaudit.googleapis.com/activity/2031/03/09/14:00:00_14:59:59_S0.json
//! ```

use super::path::{Path, has_digits};
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let [.., service, log, year, month, day, _] = path.parts[..] else { return None };
    let is_sink =
        service.ends_with(".googleapis.com") && has_digits(year, 4) && has_digits(month, 2) && has_digits(day, 2);
    is_sink.then(|| Place::in_run(path.above(service)).written_by(log).in_batches_from(path.offset_of(year)))
}
