//! EKS, whose logs CloudWatch writes to S3.
//!
//! ```text
//! RUN/STREAM/000000.gz                                  an export task
//! RUN/2031/03/09/14/NAME-1-2031-03-09-14-05-00-UUID     Firehose
//! ```

use super::path::{Path, has_digits};
use super::place::Place;

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    match path.parts[..] {
        [.., stream, file] if is_exported_object(file) => {
            let place = Place::in_run(path.above(stream)).written_by(stream).in_batches_from(path.offset_of(file));
            Some(place.of_component(program_of(stream)?.trim_end_matches("-audit")))
        }
        [.., year, month, day, hour, file] if has_digits(year, 4) && has_digits(hour, 2) => {
            let is_firehose = has_digits(month, 2) && has_digits(day, 2) && has_time(file);
            is_firehose.then(|| Place::in_run(path.above(year)).in_batches_from(path.offset_of(year)))
        }
        _ => None,
    }
}

/// The program that a stream is named for. EKS adds 32 hexadecimal digits to it.
pub fn program_of(stream: &str) -> Option<&str> {
    let (program, id) = stream.rsplit_once('-')?;
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(program)
}

/// An export task names its objects `000000.gz`, `000001.gz` and so on.
pub fn is_exported_object(file: &str) -> bool {
    file.starts_with("00") && has_digits(file.trim_end_matches(".gz"), 6)
}

/// Whether a name has `-2031-03-09-14-05-00-` in it.
fn has_time(file: &str) -> bool {
    let words: Vec<_> = file.split('-').collect();
    let is_time = |words: &[&str]| has_digits(words[1], 4) && words[2..7].iter().all(|word| has_digits(word, 2));
    !file.ends_with(".log") && words.windows(8).any(is_time)
}
