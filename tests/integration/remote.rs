//! Logs in a bucket. The server is in this process, unless `KLOGQ_TEST_S3` names one on loopback
//! that has the bucket `logs` and the keys below.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, TryStreamExt};
use hyper_util::rt::{TokioExecutor, TokioIo};
use object_store::ObjectStoreExt;
use object_store::aws::AmazonS3Builder;

use crate::fleet;
use crate::support::{
    LOG, Run, Scratch, command, gzip, klogq, log_of, names_in, rows, run_arguments, saved_queries, tar,
};

const KEY: &str = "made-up-key";
const SECRET: &str = "made-up-secret";

pub struct Bucket {
    address: String,
    /// `s3://logs/` and a prefix that no other test has.
    pub url: String,
    runtime: tokio::runtime::Runtime,
    _directory: Scratch,
}

impl Bucket {
    pub fn new() -> Self {
        let (runtime, directory) = (tokio::runtime::Runtime::new().unwrap(), Scratch::new());
        let address = std::env::var("KLOGQ_TEST_S3").unwrap_or_else(|_| runtime.block_on(serve(&directory)));
        Self {
            address,
            url: format!("s3://logs/{}", directory.root().rsplit('.').next().unwrap()),
            runtime,
            _directory: directory,
        }
    }

    pub fn put(&self, objects: impl IntoIterator<Item = (String, Vec<u8>)>) {
        let builder = AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", self.address))
            .with_allow_http(true)
            .with_bucket_name("logs");
        let store = &builder.with_access_key_id(KEY).with_secret_access_key(SECRET).build().unwrap();
        let put = |(name, bytes): (String, Vec<u8>)| async move {
            store.put(&format!("{}/{name}", &self.url["s3://logs/".len()..]).into(), bytes.into()).await
        };
        self.runtime.block_on(futures::stream::iter(objects).map(put).buffered(8).try_collect::<Vec<_>>()).unwrap();
    }

    pub fn put_directory(&self, directory: &str) {
        self.put(
            names_in(directory)
                .into_iter()
                .map(|name| (name.clone(), std::fs::read(format!("{directory}/{name}")).unwrap())),
        );
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(arguments);
        command
            .env("AWS_ENDPOINT_URL", format!("http://{}", self.address))
            .env("AWS_ACCESS_KEY_ID", KEY)
            .env("AWS_SECRET_ACCESS_KEY", SECRET);
        command
    }

    /// The address of a proxy that calls `before` ahead of the first request.
    #[cfg(feature = "cluster")]
    pub fn behind(&self, before: impl Fn() + Send + 'static) -> String {
        let decide = move |_: &str, gets| {
            if gets == 0 {
                before();
            }
            Reply::Forward(u64::MAX)
        };
        proxy(&self.address, decide).0
    }

    fn query(&self, sql: &str, suffix: &str, through: &str) -> Run {
        Run::of(
            self.command(&["query", sql, &format!("{}{suffix}", self.url), "-f", "csv"])
                .env("AWS_ENDPOINT_URL", format!("http://{through}")),
        )
    }
}

async fn serve(directory: &Scratch) -> String {
    std::fs::create_dir(directory.path("logs")).unwrap();
    let mut service = s3s::service::S3ServiceBuilder::new(s3s_fs::FileSystem::new(directory.root()).unwrap());
    service.set_auth(s3s::auth::SimpleAuth::from_single(KEY, SECRET));
    let (service, listener) = (service.build(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            socket.set_nodelay(true).unwrap();
            let builder = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
            tokio::spawn(builder.serve_connection(TokioIo::new(socket), service.clone()).into_owned());
        }
    });
    address
}

pub enum Reply {
    /// Passes on this many bytes of the server's reply.
    Forward(u64),
    With(Vec<u8>),
}

/// A server on loopback that decides what to do with each request, and keeps them all.
pub fn proxy(
    upstream: &str,
    decide: impl Fn(&str, usize) -> Reply + Send + 'static,
) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, upstream, requests) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), upstream.to_owned(), Arc::new(Mutex::new(Vec::<String>::new())));
    let (address, seen) = (listener.local_addr().unwrap().to_string(), Arc::clone(&requests));
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut head, mut byte) = (Vec::new(), [0]);
            while !head.ends_with(b"\r\n\r\n") && client.read_exact(&mut byte).is_ok() {
                head.push(byte[0]);
            }
            let head = String::from_utf8(head).unwrap();
            let gets = seen.lock().unwrap().iter().filter(|request| request.starts_with("GET")).count();
            seen.lock().unwrap().push(head.clone());
            match decide(&head, gets) {
                Reply::With(bytes) => drop(client.write_all(&bytes)),
                Reply::Forward(bytes) => {
                    let mut server = TcpStream::connect(&upstream).unwrap();
                    server.write_all(head.replace("\r\n\r\n", "\r\nconnection: close\r\n\r\n").as_bytes()).unwrap();
                    drop(std::io::copy(&mut server.take(bytes), &mut client));
                }
            }
            drop(client.shutdown(Shutdown::Both));
        }
    });
    (address, requests)
}

pub fn reply(status: &str, body: &[u8]) -> Reply {
    Reply::With(
        [format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len()).as_bytes(), body]
            .concat(),
    )
}

#[test]
fn every_saved_query_gives_the_same_rows_as_from_disk() {
    let bucket = Bucket::new();
    bucket.put_directory("fixtures/fleet");
    for query in saved_queries() {
        let remote = Run::of(bucket.command(&run_arguments(&query)).arg(&bucket.url)).ok();
        assert_eq!(
            remote.replace(&bucket.url, "fixtures/fleet"),
            Run::of(command(&run_arguments(&query)).arg("fixtures/fleet")).ok(),
            "{query}"
        );
    }
}

#[test]
fn listings_are_paged_and_a_filter_on_file_fetches_nothing_else() {
    let bucket = Bucket::new();
    bucket.put((0..1100).map(|run| (format!("job=j{}/{run}.log.gz", run % 550), gzip(log_of(&["x"])))));
    bucket.put([("job=packed/a.tar".to_owned(), tar(&[("a.log", log_of(&["packed"]).as_bytes())]))]);
    assert_eq!(
        bucket
            .query("SELECT count(*), count(DISTINCT path_value(file, 'job')) FROM lines", "/", &bucket.address)
            .rows(),
        ["1101,551"]
    );
    let (address, requests) = proxy(&bucket.address, |_, _| Reply::Forward(u64::MAX));
    assert_eq!(
        bucket.query("SELECT count(*) FROM lines WHERE path_value(file, 'job') = 'j7'", "/*/*.gz", &address).rows(),
        ["2"]
    );
    assert_eq!(requests.lock().unwrap().iter().filter(|request| request.contains(".gz HTTP")).count(), 2);
    assert_eq!(
        bucket.query("SELECT count(*) FROM lines WHERE file LIKE '%/7.log.gz'", "/*/*.gz", &address).rows(),
        ["1"]
    );
    assert_eq!(requests.lock().unwrap().iter().filter(|request| request.contains(".gz HTTP")).count(), 3);
}

#[test]
fn a_cut_connection_and_a_503_are_got_past() {
    let bucket = Bucket::new();
    bucket.put([("a.log".to_owned(), std::fs::read(LOG).unwrap())]);
    let (address, requests) = proxy(&bucket.address, |request, gets| match gets {
        _ if !request.starts_with("GET") => Reply::Forward(u64::MAX),
        0 => reply("503 Slow Down", b""),
        _ => Reply::Forward(20_000),
    });
    assert_eq!(
        bucket.query("SELECT raw FROM lines", "/a.log", &address).says(0, "").rows(),
        rows("SELECT raw FROM lines", LOG)
    );
    assert!(requests.lock().unwrap().iter().any(|request| request.contains("range: bytes=")));
}

#[test]
fn with_no_tag_a_read_is_resumed_only_on_the_same_time() {
    let (old, new) = (log_of(&["old"]).repeat(1000), log_of(&["new"]).repeat(1000));
    for (first, then, status, words) in [
        ("last-modified: Sat, 09 Mar 2024 14:00:00 GMT", "last-modified: Sat, 09 Mar 2024 14:00:00 GMT", 0, ""),
        ("last-modified: Sat, 09 Mar 2024 14:00:00 GMT", "last-modified: Sat, 09 Mar 2024 15:00:00 GMT", 1, "changed"),
        ("server: a", "server: a", 1, "no version"),
    ] {
        let (old, new, length) = (old.clone(), new.clone(), old.len());
        let (address, _) = proxy("", move |request, _| {
            let from = request
                .split_once("range: bytes=")
                .map(|(_, rest)| rest.split('-').next().unwrap().parse::<usize>().unwrap());
            Reply::With(match from {
                None => format!("HTTP/1.1 200 OK\r\n{first}\r\ncontent-length: {length}\r\n\r\n{}", &old[..length / 2]),
                Some(from) => format!(
                    "HTTP/1.1 206 Partial Content\r\n{then}\r\ncontent-range: bytes {from}-{}/{length}\r\ncontent-length: {}\r\n\r\n{}",
                    length - 1, length - from, &new[from..]
                ),
            }.into())
        });
        klogq(&["query", "SELECT count(*) FROM lines", &format!("http://{address}/a.log")]).says(status, words);
    }
}

#[test]
fn a_denied_missing_or_changed_object_is_an_error() {
    let bucket = Arc::new(Bucket::new());
    bucket.put([("a.log".to_owned(), log_of(&["a"]).into_bytes())]);
    bucket.query("FROM lines", "/none.log", &bucket.address).says(1, "no such object");
    let denied =
        Run::of(bucket.command(&["query", "FROM lines", &bucket.url]).env("AWS_SECRET_ACCESS_KEY", "wrong-secret"));
    assert!(!denied.says(1, "access denied").err.contains("wrong-secret") && !denied.err.contains(KEY));
    let writer = Arc::clone(&bucket);
    let (address, _) = proxy(&bucket.address, move |request, _| {
        if request.starts_with("GET") {
            writer.put([("a.log".to_owned(), log_of(&["changed"]).into_bytes())]);
        }
        Reply::Forward(u64::MAX)
    });
    assert_eq!(bucket.query("FROM lines", "/a.log", &address).says(1, "changed during the query").out, "");
}

#[test]
fn with_no_credentials_requests_are_unsigned() {
    let log = log_of(&["public"]);
    let reply_with = move |_: &str, _| {
        Reply::With(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\netag: \"1\"\r\nlast-modified: Sat, 09 Mar 2024 15:00:00 GMT\r\nconnection: close\r\n\r\n{log}", log.len()).into_bytes())
    };
    let (address, requests) = proxy("", reply_with);
    for (url, variable) in [("s3://open/a.log", "AWS_ENDPOINT_URL"), ("gs://open/a.log", "STORAGE_EMULATOR_HOST")] {
        let mut command = command(&["query", "SELECT message FROM lines", url, "-f", "csv"]);
        // Should a client ever ask for instance credentials, it must ask this server.
        command
            .env("AWS_METADATA_ENDPOINT", format!("http://{address}"))
            .env("GCE_METADATA_HOST", &address)
            .env("GCE_METADATA_IP", &address);
        assert_eq!(Run::of(command.env(variable, format!("http://{address}"))).says(0, "").rows(), ["public"]);
    }
    assert!(
        requests
            .lock()
            .unwrap()
            .iter()
            .all(|request| request.contains(" /open/a") && !request.contains("authorization")),
        "{requests:?}"
    );
}

#[test]
fn a_signed_urls_query_is_sent_and_never_printed() {
    let (address, _) = proxy("", |request, _| match request {
        _ if request.starts_with("GET /a.log?signature=hush ") => reply("200 OK", &gzip(std::fs::read(LOG).unwrap())),
        _ => reply("400 Bad Request", b"<Error>signature=hush</Error>"),
    });
    let url = |name| format!("http://{address}/{name}?signature=hush");
    assert_eq!(
        rows("SELECT file, count(*) FROM traces GROUP BY 1", &url("a.log")),
        [format!("http://{address}/a.log,33")]
    );
    for run in [
        klogq(&["report", &url("a.log")]),
        klogq(&["query", "EXPLAIN FROM lines", &url("a.log")]),
        klogq(&["query", "FROM lines", &url("b.log")]),
    ] {
        assert!(!run.out.contains("hush") && !run.err.contains("hush"), "{run:?}");
    }
}

#[test]
fn no_part_of_a_password_is_printed_whatever_it_holds() {
    for password in ["hush/hush", "/hush", "12/hush", "hush#hush", "hush?hush", "hush@hush/hush", "hush hush/"] {
        let url = format!("http://ada:{password}@127.0.0.1:1/a.log");
        let run = klogq(&["query", "FROM lines", &url]);
        assert!(!run.says(2, "http://127.0.0.1:1/a.log: the URL is ambiguous").err.contains("hush"), "{run:?}");
    }
    for run in [
        klogq(&["report", "ftp://ada:hush/hush@127.0.0.1/a.log"]),
        klogq(&["report", "s3://key:hush/hush@bucket/a.log"]),
        klogq(&["query", "FROM 'http://ada:hush/hush@127.0.0.1:1/a.csv'"]),
    ] {
        assert!(run.status > 0 && run.err.contains("***@") && !run.err.contains("hush"), "{run:?}");
    }
}

#[test]
fn an_export_goes_to_a_bucket_and_back() {
    let bucket = Bucket::new();
    let export = |tables| Run::of(&mut bucket.command(&["export", LOG, "--to", &bucket.url, "--tables", tables]));
    for tables in ["traces", "traces,files"] {
        export(tables).ok();
    }
    export("traces").says(1, "would lose files");
    assert_eq!(bucket.query("SELECT count(*) FROM episodes", "", &bucket.address).says(0, "").rows(), ["3"]);
    bucket.query("FROM lines", "", &bucket.address).says(0, "export the logs again");
}

#[test]
fn the_causes_of_archived_runs_are_counted_in_a_bucket() {
    let bucket = Bucket::new();
    bucket.put(fleet::archives());
    assert_eq!(bucket.query(fleet::CAUSES, "/", &bucket.address).says(0, "").rows(), fleet::PLANTED);
}
