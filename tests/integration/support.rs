//! Running the binary, and making inputs for it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use futures::TryStreamExt;
use klogq::datafusion::arrow::array::RecordBatch;
use klogq::datafusion::arrow::util::display::array_value_to_string;
use klogq::datafusion::execution::SendableRecordBatchStream;

pub const BINARY: &str = env!("CARGO_BIN_EXE_klogq");
pub const RECORDING: &str = "fixtures/recorded/v1.29-text-v3";
pub const LOG: &str = "fixtures/recorded/v1.29-text-v0/apiserver.log";
pub const HEADER: &str = "I0309 14:02:07.000000       1 a.go:1]";

#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self::fed(command, b"")
    }

    pub fn fed(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        let run =
            Self { status: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) };
        assert!(!run.err.contains("panicked at"), "{run:?}");
        run
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn says(&self, status: i32, words: &str) -> &Self {
        assert!(self.status == status && self.err.contains(words), "wanted {status} and `{words}`: {self:?}");
        self
    }

    /// The rows of CSV output, without the header.
    pub fn rows(&self) -> Vec<String> {
        self.out.lines().skip(1).map(str::to_owned).collect()
    }
}

/// With no credentials or proxy from the developer's environment.
pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

pub fn klogq(arguments: &[&str]) -> Run {
    Run::of(&mut command(arguments))
}

/// The rows that a command prints, as CSV.
#[track_caller]
pub fn csv(arguments: &[&str]) -> Vec<String> {
    let run = klogq(&[arguments, &["--format", "csv", "--exact"]].concat());
    assert_eq!(run.status, 0, "{arguments:?}: {run:?}");
    run.rows()
}

#[track_caller]
pub fn rows(sql: &str, input: &str) -> Vec<String> {
    csv(&["query", sql, input])
}

/// The rows that the library gives, each with its cells joined by commas.
pub async fn rows_of(stream: SendableRecordBatchStream) -> Vec<String> {
    let batches: Vec<RecordBatch> = stream.try_collect().await.unwrap();
    let row = |batch: &RecordBatch, row| {
        batch.columns().iter().map(|column| array_value_to_string(column, row).unwrap()).collect::<Vec<_>>().join(",")
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|index| row(batch, index))).collect()
}

/// Runs `outer`, in which `answer` is the result of a saved query.
#[track_caller]
pub fn saved(arguments: &[&str], outer: &str) -> Vec<String> {
    let scratch = Scratch::new();
    let file = scratch.path("answer.parquet");
    klogq(&[&["run", "--output", &file], arguments].concat()).ok();
    csv(&["query", &outer.replace("FROM answer", &format!("FROM '{file}'"))])
}

pub fn saved_queries() -> Vec<String> {
    klogq(&["queries"]).ok().lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

/// The parameter of a saved query that has no default, as `NAME=VALUE`.
fn required_parameter(query: &str) -> Option<&'static str> {
    Some(match query {
        "changes-before" => "at=2026-12-25T09:55",
        "episode" => "episode=1",
        "ip-owner" => "ip=10.96.0.1",
        "rbac-rules" => "user=system:apiserver",
        "request-story" => "audit_id=none",
        "trace" => "record_id=0",
        _ => return None,
    })
}

/// `run QUERY`, with the parameters that have no default.
pub fn run_arguments(query: &str) -> Vec<&str> {
    let parameter = required_parameter(query).into_iter().flat_map(|parameter| ["-p", parameter]);
    ["run", query, "--format", "csv", "--quiet"].into_iter().chain(parameter).collect()
}

/// Shell commands that run every saved query, which is quicker than a process for each.
pub fn every_query_script() -> String {
    saved_queries()
        .iter()
        .map(|query| format!(".run {query} {}\n", required_parameter(query).unwrap_or_default()))
        .collect()
}

pub fn corpus(name: &str) -> String {
    format!("{}/{name}", std::env::var("KLOGQ_CORPUS").unwrap())
}

pub fn ci_log(number: usize) -> String {
    corpus(&format!("ci-1.28/00{number}_*"))
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root())
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let path = PathBuf::from(self.path(name));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
        self.path(name)
    }

    /// Runs the binary in this directory.
    pub fn klogq(&self, arguments: &[&str]) -> Run {
        Run::of(command(arguments).current_dir(self.root()))
    }

    #[track_caller]
    pub fn rows(&self, sql: &str, more: &[&str]) -> Vec<String> {
        let run = self.klogq(&[&["query", sql, "--format", "csv", "--exact"], more].concat());
        assert_eq!(run.status, 0, "{run:?}");
        run.rows()
    }
}

pub fn append(path: &str, bytes: impl AsRef<[u8]>) {
    std::fs::File::options().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

pub fn names_in(directory: impl AsRef<Path>) -> Vec<String> {
    let mut names: Vec<_> =
        std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A record for each message.
pub fn log_of(messages: &[&str]) -> String {
    messages.iter().map(|message| format!("{HEADER} {message}\n")).collect()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).unwrap()
}

/// Names are written as given, `..` included.
pub fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        builder.append(&header, *bytes).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}
