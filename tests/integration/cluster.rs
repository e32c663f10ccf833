//! Queries through real worker processes on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::fleet;
use crate::remote::Bucket;
use crate::support::{LOG, RECORDING, Run, Scratch, command, gzip, klogq, names_in, run_arguments, saved_queries};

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
    scratch.write("outside.tar.gz", &fleet::archives()[0].1);
    scratch.klogq(&["export", "outside.log", "--to", "tables", "--tables", "lines,traces"]).ok();
    for path in ["outside.log", "root/link.log", "root/../outside.log", "outside.tar.gz", "tables"] {
        for sql in ["FROM lines", "SELECT count(*) FROM traces", "FROM findings"] {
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
fn a_worker_that_is_lost_or_hung_after_the_first_row_fails_the_query_by_name() {
    let scratch = Scratch::new();
    (0..4).for_each(|number| drop(scratch.write(&format!("{number}/a.log"), std::fs::read(LOG).unwrap().repeat(100))));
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
        let count = ["query", "SELECT count(*) FROM traces", scratch.root(), "-f", "csv"];
        assert_eq!(Run::of(&mut through(&workers, &count)).says(0, &workers[1].address).rows(), ["13200"]);
    }
}

#[test]
fn a_worker_that_is_lost_before_the_first_row_changes_no_answer() {
    let (archived, plain) = (Bucket::new(), Bucket::new());
    archived.put(fleet::archives());
    plain.put((0..4).map(|run| (format!("{run}/apiserver.log"), std::fs::read(LOG).unwrap())));
    // The worker dies as it fetches its first object: to list it, to diagnose it, or to scan it.
    for (bucket, sql, expected) in [
        (&archived, fleet::CAUSES, &fleet::PLANTED[..]),
        (&plain, "SELECT count(DISTINCT run), count(*) = count(DISTINCT run || rank) FROM findings", &["4,true"]),
        (&plain, "SELECT count(*), count(DISTINCT record_id) FROM traces", &["132,132"]),
    ] {
        let victim = Arc::new(OnceLock::new());
        let pid = Arc::clone(&victim);
        let trap = bucket.behind(move || kill_process(*pid.wait(), Signal::KILL).unwrap());
        let mut doomed = bucket.command(&["worker", "--root", &bucket.url]);
        doomed.env("AWS_ENDPOINT_URL", format!("http://{trap}"));
        let workers = [doomed, bucket.command(&["worker", "--root", &bucket.url])].map(Worker::start);
        victim.set(Pid::from_child(&workers[0].process)).unwrap();
        let addresses = format!("{},{}", workers[0].address, workers[1].address);
        let run =
            Run::of(bucket.command(&["query", sql, &bucket.url, "-f", "csv", "--workers", &addresses]).envs([TOKEN]));
        assert_eq!(run.says(0, &format!("worker {}", workers[0].address)).says(0, "it is lost").rows(), expected);
    }
}

#[test]
fn an_export_starts_again_when_a_worker_is_lost() {
    let (scratch, log) = (Scratch::new(), std::fs::read(LOG).unwrap().repeat(200));
    (0..4).for_each(|number| drop(scratch.write(&format!("logs/{number}.log"), &log)));
    let mut workers = [(); 2].map(|()| Worker::under(scratch.root()));
    let arguments = ["export", "logs", "--to", "tables", "--tables", "lines,traces"];
    let mut export = through(&workers, &arguments).current_dir(scratch.root()).stderr(Stdio::piped()).spawn().unwrap();
    // The file appears once the first rows have been handed out.
    while !std::fs::exists(scratch.path("tables/.klogq-staging/lines.parquet")).unwrap() {
        assert!(export.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(5));
    }
    workers[1].process.kill().unwrap();
    let output = export.wait_with_output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("it is lost"), "{output:?}");
    let sql = "SELECT (SELECT count(*) FROM traces), count(*), count(DISTINCT record_id) FROM lines";
    assert_eq!(scratch.rows(sql, &["tables"]), scratch.rows(sql, &["logs"]));
}

#[test]
fn with_no_worker_left_the_query_fails() {
    let mut workers = [Worker::under("fixtures")];
    workers[0].process.kill().and_then(|()| workers[0].process.wait()).unwrap();
    Run::of(&mut through(&workers, &["query", "FROM lines", LOG])).says(1, &workers[0].address);
}

#[test]
fn archives_exports_and_damage_give_the_same_rows_notices_and_status_on_workers() {
    let scratch = Scratch::new();
    let archives = fleet::archives();
    archives[..3].iter().for_each(|(name, bytes)| drop(scratch.write(&format!("logs/{name}"), bytes)));
    scratch.write("logs/cut.tar.gz", &archives[4].1[..archives[4].1.len() / 2]);
    scratch.write("logs/cut/a.log.gz", &gzip(std::fs::read(LOG).unwrap())[..3000]);
    scratch.klogq(&["export", "logs/run-00.tar.gz", "--to", "exports/new"]).ok();
    for name in names_in("fixtures/export-v1") {
        scratch.write(&format!("exports/old/{name}"), std::fs::read(format!("fixtures/export-v1/{name}")).unwrap());
    }
    let workers = [(); 2].map(|()| Worker::under(scratch.root()));
    for (inputs, status) in [(&["logs", "exports"][..], 3), (&["exports/new"], 0)] {
        for sql in [
            "SELECT record_id, run, stream, ts, message FROM lines",
            "FROM findings",
            "FROM files",
            "SELECT run, count(*), sum(traces) FROM episodes GROUP BY 1 ORDER BY 1",
            "SELECT run, count(*), count(decision) FROM api_calls GROUP BY 1 ORDER BY 1",
            "SELECT count(*) FROM episode_traces WHERE file NOT LIKE '%run-01%'",
        ] {
            let arguments = [&["query", sql, "-f", "csv"], inputs].concat();
            let (here, there) =
                (scratch.klogq(&arguments), Run::of(through(&workers, &arguments).current_dir(scratch.root())));
            let warnings = |run: &Run| {
                run.err.lines().filter(|line| line.starts_with("warning")).map(str::to_owned).collect::<Vec<_>>()
            };
            assert_eq!((there.status, warnings(&there), &there.out), (status, warnings(&here), &here.out), "{sql}");
        }
    }
}

#[test]
fn a_check_of_the_users_own_runs_on_workers_and_reads_no_other_file() {
    let scratch = Scratch::new();
    let check = "-- It is mine.\n-- @impact failing\nSELECT run, ts AS start_ts, ts AS end_ts, record_id, url AS culprit FROM timeouts";
    scratch.write("good/mine.sql", check);
    scratch.write("bad/nosy.sql", format!("-- It pries.\nFROM '{}'", scratch.write("secret.csv", "run\nhush\n")));
    let workers = [Worker::under("fixtures")];
    let sql = "SELECT culprit FROM findings WHERE cause = 'mine'";
    let with = |checks| {
        Run::of(&mut through(
            &workers,
            &["query", sql, "fixtures/fleet", "-f", "csv", "--checks", &scratch.path(checks)],
        ))
    };
    assert_eq!(with("good").says(0, "").rows(), ["/api/v1/nodes/yard"]);
    with("bad").says(1, "nosy.sql").says(1, "no such table");
}

#[test]
fn a_worker_whose_only_thread_is_held_up_is_not_taken_for_hung() {
    let bucket = Bucket::new();
    bucket.put_directory("fixtures/fleet");
    let mut slowed = bucket.command(&["worker", "--root", &bucket.url]);
    slowed.env("AWS_ENDPOINT_URL", format!("http://{}", bucket.behind(|| std::thread::sleep(Duration::from_secs(15)))));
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
