//! Queries through real worker processes on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::remote::Bucket;
use crate::support::{LOG, RECORDING, Run, Scratch, command, klogq, run_arguments, saved_queries};

const TOKEN: (&str, &str) = ("KLOGQ_CLUSTER_TOKEN", "made-up-token");

struct Worker {
    process: Child,
    address: String,
}

impl Worker {
    fn start(mut command: Command) -> Self {
        let mut process =
            command.args(["--listen", "0", "--threads", "1"]).envs([TOKEN]).stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: line.strip_prefix("listening on ").expect(&line).to_owned() }
    }

    fn under(root: &str) -> Self {
        Self::start(command(&["worker", "--root", root]))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

fn through(workers: &[Worker], arguments: &[&str]) -> Command {
    let mut command = command(arguments);
    command
        .arg("--workers")
        .arg(workers.iter().map(|worker| worker.address.as_str()).collect::<Vec<_>>().join(","))
        .envs([TOKEN]);
    command
}

#[test]
fn three_workers_answer_as_one_process_does() {
    let workers = [(); 3].map(|()| Worker::under("fixtures"));
    let plain = [
        "SELECT record_id, message FROM lines",
        "FROM episode_traces",
        "FROM files",
        "SELECT line FROM traces LIMIT 40",
        "SELECT (SELECT record_id FROM traces LIMIT 1), first(line), last(line) FROM lines",
        "SELECT verb, rank() OVER (PARTITION BY kind ORDER BY count(*) DESC) FROM traces WHERE kind = 'request' GROUP BY kind, verb ORDER BY 1",
        "SELECT count(*) FILTER (WHERE line > (SELECT avg(line) FROM traces WHERE line > (SELECT min(line) FROM timeouts))) AS n, (SELECT line FROM traces WHERE line = 0) FROM traces",
    ]
    .map(|sql| vec!["query", sql, "-f", "csv"]);
    let names = saved_queries();
    for arguments in names.iter().map(|query| run_arguments(query)).chain(plain) {
        let arguments =
            [&arguments[..], &["fixtures/fleet", RECORDING, "fixtures/recorded/v1.22-text-v2/apiserver.log"]].concat();
        assert!(Run::of(&mut through(&workers, &arguments)).ok() == klogq(&arguments).ok(), "{arguments:?}");
    }
}

#[test]
fn what_would_be_lost_on_the_way_to_a_worker_is_refused() {
    let workers = [Worker::under("fixtures")];
    for window in ["lag(error) IGNORE NULLS", "max(error) FILTER (WHERE line > 9)"] {
        let sql = format!("SELECT {window} OVER (PARTITION BY stream ORDER BY line) FROM traces");
        Run::of(&mut through(&workers, &["query", &sql, LOG])).says(1, "workers cannot run");
    }
    let sql = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r JOIN traces ON line = n) FROM r";
    Run::of(&mut through(&workers, &["query", sql, LOG])).says(1, "workers cannot run");
}

#[test]
fn a_scalar_subquery_with_several_rows_is_an_error_on_workers_too() {
    let sql = "SELECT count(*) FROM traces WHERE line > (SELECT line FROM timeouts)";
    Run::of(&mut through(&[Worker::under("fixtures")], &["query", sql, LOG])).says(1, "more than one row");
}

#[test]
fn the_report_is_the_same_through_workers() {
    let (workers, arguments) = ([(); 2].map(|()| Worker::under("fixtures")), ["report", "fixtures/fleet"]);
    assert_eq!(Run::of(&mut through(&workers, &arguments)).ok(), klogq(&arguments).ok());
}

#[test]
fn workers_read_from_a_bucket_under_their_prefix() {
    let bucket = Bucket::new();
    bucket.put_directory("fixtures/fleet");
    let count = |root: &str| {
        let worker = Worker::start(bucket.command(&["worker", "--root", root]));
        Run::of(
            bucket
                .command(&[
                    "query",
                    "SELECT count(*) FROM lines",
                    &bucket.url,
                    "-f",
                    "csv",
                    "--workers",
                    &worker.address,
                ])
                .envs([TOKEN]),
        )
    };
    assert_eq!(count(&bucket.url).says(0, "").rows(), ["33"]);
    count(&bucket.url[..bucket.url.len() - 1]).says(1, "not under a --root");
}

#[test]
fn a_worker_needs_the_token_and_stays_under_its_root() {
    let scratch = Scratch::new();
    scratch.write("root/keep", "");
    std::os::unix::fs::symlink(
        scratch.write("outside.log", std::fs::read(LOG).unwrap()),
        scratch.path("root/link.log"),
    )
    .unwrap();
    let workers = [Worker::under(&scratch.path("root"))];
    assert!(workers[0].address.starts_with("127.0.0.1:"));
    for path in ["outside.log", "root/link.log", "root/../outside.log"] {
        for sql in ["FROM lines", "SELECT count(*) FROM traces"] {
            Run::of(&mut through(&workers, &["query", sql, &scratch.path(path)]))
                .says(1, "not under a --root")
                .says(1, &workers[0].address);
        }
    }
    Run::of(through(&workers, &["query", "FROM lines", LOG]).env(TOKEN.0, "wrong"))
        .says(1, "has another KLOGQ_CLUSTER_TOKEN");
    klogq(&["worker", "--root", "."]).says(2, "set KLOGQ_CLUSTER_TOKEN");
}

#[test]
fn a_worker_that_is_lost_or_hung_fails_the_query_by_name() {
    let scratch = Scratch::new();
    (0..4).for_each(|number| drop(scratch.write(&format!("f{number}"), std::fs::read(LOG).unwrap().repeat(100))));
    for signal in [Signal::KILL, Signal::STOP] {
        let workers = [(); 2].map(|()| Worker::under(scratch.root()));
        // Rows arrive before the signal, and more are wanted than any buffer between the two holds.
        let sql = "SELECT repeat(raw, 100) FROM lines CROSS JOIN (SELECT 1 UNION ALL SELECT 2) AS twice";
        let mut query = through(&workers, &["query", sql, scratch.root(), "-f", "jsonl"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut rows = BufReader::new(query.stdout.take().unwrap());
        assert!(!rows.fill_buf().unwrap().is_empty());
        kill_process(Pid::from_child(&workers[1].process), signal).unwrap();
        std::io::copy(&mut rows, &mut std::io::sink()).unwrap();
        let output = query.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(&workers[1].address), "{said}");
        Run::of(&mut through(&workers, &["query", "FROM lines", scratch.root()])).says(1, &workers[1].address);
    }
}

#[test]
fn a_worker_whose_only_thread_is_held_up_is_not_taken_for_hung() {
    let bucket = Bucket::new();
    bucket.put_directory("fixtures/fleet");
    let mut slowed = bucket.command(&["worker", "--root", &bucket.url]);
    slowed.env("AWS_ENDPOINT_URL", format!("http://{}", bucket.behind_a_pause(Duration::from_secs(15))));
    let worker = Worker::start(slowed);
    let url = format!("{}/etcd.log", bucket.url);
    let mut query = bucket.command(&["query", "SELECT count(*) FROM lines", &url, "-f", "csv"]);
    assert_eq!(Run::of(query.args(["--workers", &worker.address]).envs([TOKEN])).says(0, "").rows(), ["9"]);
}

#[test]
fn workers_offer_tls() {
    let (scratch, own) = (Scratch::new(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let (certificate, key) =
        (scratch.write("cert.pem", own.cert.pem()), scratch.write("key.pem", own.signing_key.serialize_pem()));
    let mut workers = [(); 2].map(|()| {
        Worker::start(command(&[
            "worker",
            "--root",
            "fixtures",
            "--tls-cert",
            &certificate,
            "--tls-key",
            &key,
            "--tls-ca",
            &certificate,
        ]))
    });
    let arguments = ["query", "SELECT kind, count(*) FROM traces GROUP BY 1", LOG, "-f", "csv"];
    Run::of(&mut through(&workers, &arguments)).says(1, "worker 127.0.0.1");
    workers.iter_mut().for_each(|worker| worker.address.insert_str(0, "https://"));
    assert_eq!(
        Run::of(through(&workers, &arguments).args(["--tls-ca", &certificate])).says(0, "").rows(),
        ["request,33"]
    );
}
