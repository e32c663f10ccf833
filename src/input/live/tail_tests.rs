//! Whatever a writer and logrotate do between two looks, a tail copies each line once.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tail::Tail;
use crate::storage::Storage;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Writes this many bytes, which may end inside a line.
    Write(usize),
    Look,
    /// Renames the file. The writer goes on in it until `Reopen`.
    Rename,
    Reopen,
    /// With `true`, there is a look between the copy and the truncation.
    CopyAndTruncate(bool),
    /// Compresses the second newest rotated file, as `delaycompress` does.
    Compress,
}

struct Writer {
    path: PathBuf,
    file: File,
    is_renamed: bool,
    written: Vec<u8>,
    unwritten: Vec<u8>,
    lines: usize,
}

fn open(path: &Path) -> File {
    File::options().create(true).append(true).open(path).unwrap()
}

impl Writer {
    fn new(path: PathBuf) -> Self {
        Self { file: open(&path), path, is_renamed: false, written: Vec::new(), unwritten: Vec::new(), lines: 0 }
    }

    fn write(&mut self, bytes: usize) {
        while self.unwritten.len() < bytes {
            self.lines += 1;
            writeln!(self.unwritten, "I0309 14:02:07.000000       1 a.go:1] record {}", self.lines).unwrap();
        }
        self.file.write_all(&self.unwritten[..bytes]).unwrap();
        self.written.extend(self.unwritten.drain(..bytes));
    }

    fn end_line(&mut self) {
        self.write(self.unwritten.len());
    }

    fn reopen(&mut self) {
        self.end_line();
        (self.file, self.is_renamed) = (open(&self.path), false);
    }

    /// Frees the name `a.log.1`, and returns it.
    fn shift(&self) -> PathBuf {
        let name = |number, ending| self.path.with_extension(format!("log.{number}{ending}"));
        for (number, ending) in (1..40).rev().flat_map(|number| [(number, ""), (number, ".gz")]) {
            let _ = fs::rename(name(number, ending), name(number + 1, ending));
        }
        name(1, "")
    }

    fn compress(&self) {
        let plain = self.path.with_extension("log.2");
        let Ok(text) = fs::read(&plain) else { return };
        let mut gzip = flate2::write::GzEncoder::new(open(&plain.with_extension("2.gz")), Default::default());
        gzip.write_all(&text).and_then(|()| gzip.finish()).and_then(|_| fs::remove_file(plain)).unwrap();
    }

    fn tail(&self) -> Tail {
        // The files were all made just now, which must not count as a rotation during the search.
        let found = SystemTime::now() + Duration::from_secs(1);
        Tail::new(Arc::new(File::open(&self.path).unwrap()), self.path.clone(), false, found).unwrap().unwrap()
    }
}

fn text(tail: &Tail) -> String {
    let mut text = vec![0; tail.growing.extent().0 as usize];
    tail.growing.fill_at(&mut text, 0).unwrap();
    String::from_utf8(text).unwrap()
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        4 => (1..120_usize).prop_map(Step::Write),
        1 => (1..9000_usize).prop_map(Step::Write),
        3 => Just(Step::Look),
        1 => Just(Step::Rename),
        1 => Just(Step::Reopen),
        1 => any::<bool>().prop_map(Step::CopyAndTruncate),
        1 => Just(Step::Compress),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn rotation_loses_no_line_and_repeats_none(at_first in 0..200_usize, steps in prop::collection::vec(step(), 1..30)) {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("a.log.1"), "I0309 14:02:07.000000       1 a.go:1] from before\n").unwrap();
        let mut writer = Writer::new(directory.path().join("a.log"));
        writer.write(at_first);
        let mut tail = writer.tail();
        for step in steps {
            match step {
                Step::Write(bytes) => writer.write(bytes),
                Step::Look => prop_assert!(tail.poll().unwrap()),
                Step::Reopen => writer.reopen(),
                Step::Rename | Step::CopyAndTruncate(_) if writer.is_renamed => {}
                Step::Rename => {
                    fs::rename(&writer.path, writer.shift()).unwrap();
                    writer.is_renamed = true;
                }
                Step::CopyAndTruncate(looks) => {
                    writer.end_line();
                    fs::copy(&writer.path, writer.shift()).unwrap();
                    prop_assert!(!looks || tail.poll().unwrap());
                    writer.file.set_len(0).unwrap();
                }
                Step::Compress => writer.compress(),
            }
        }
        writer.end_line();
        prop_assert!(tail.poll().unwrap());
        prop_assert_eq!(text(&tail), String::from_utf8(writer.written).unwrap());
    }
}

#[test]
fn truncation_with_no_copy_is_reported_once_and_the_new_text_is_read() {
    let directory = tempfile::tempdir().unwrap();
    let writer = Writer::new(directory.path().join("a.log"));
    fs::write(&writer.path, "the same start\nold\n").unwrap();
    let mut tail = writer.tail();
    fs::write(&writer.path, "the same start\nnew and longer\n").unwrap();
    assert_eq!([tail.poll().unwrap(), tail.poll().unwrap()], [false, true]);
    assert_eq!(text(&tail), "the same start\nold\nthe same start\nnew and longer\n");
}

#[test]
fn a_writer_that_rotates_during_the_looks_loses_no_line_and_repeats_none() {
    for _ in 0..20 {
        let directory = tempfile::tempdir().unwrap();
        let mut writer = Writer::new(directory.path().join("a.log"));
        let mut tail = writer.tail();
        std::thread::scope(|scope| {
            let writing = scope.spawn(|| {
                for round in 0..30 {
                    writer.write(500 * round);
                    writer.end_line();
                    let rotated = writer.path.with_extension(format!("log.20310309-{round:06}"));
                    match round % 3 {
                        0 => fs::rename(&writer.path, rotated).map(|()| writer.reopen()).unwrap(),
                        _ => fs::copy(&writer.path, rotated).and_then(|_| writer.file.set_len(0)).unwrap(),
                    }
                    std::thread::sleep(Duration::from_micros(100 * round as u64));
                }
            });
            while !writing.is_finished() {
                assert!(tail.poll().unwrap());
            }
        });
        assert!(tail.poll().unwrap());
        assert_eq!(text(&tail).len(), writer.written.len());
        assert!(text(&tail).as_bytes() == writer.written);
    }
}

#[test]
fn the_start_of_a_long_file_is_read_from_its_rotated_copy() {
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::new(directory.path().join("a.log"));
    writer.write(17 << 20);
    let mut tail = writer.tail();
    writer.end_line();
    fs::copy(&writer.path, writer.shift()).and_then(|_| writer.file.set_len(0)).unwrap();
    writer.write(100);
    writer.end_line();
    assert!(tail.poll().unwrap());
    assert!(text(&tail).as_bytes() == writer.written);
}
