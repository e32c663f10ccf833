//! The odd replies and the credentials of real storage services, from mocks on loopback.

use std::process::Command;

use crate::remote::{Reply, proxy, reply};
use crate::support::{Run, Scratch, command, gzip, klogq, log_of};

const VERSION: &str = "etag: \"1\"\r\nlast-modified: Sat, 09 Mar 2024 15:00:00 GMT\r\nconnection: close\r\n";

/// A query on `url`, with every endpoint that any client might use set to `address`.
fn query(url: &str, address: &str) -> Command {
    let mut command = command(&["query", "SELECT message FROM lines", url, "-f", "csv"]);
    for name in [
        "AWS_ENDPOINT_URL",
        "AWS_METADATA_ENDPOINT",
        "STORAGE_EMULATOR_HOST",
        "AZURE_STORAGE_ENDPOINT",
        "IDENTITY_ENDPOINT",
    ] {
        command.env(name, format!("http://{address}"));
    }
    command.env("GCE_METADATA_HOST", address).env("GCE_METADATA_IP", address).env("AZURE_STORAGE_ACCOUNT", "made");
    command
}

fn sized(body: &[u8]) -> Reply {
    Reply::With(
        [format!("HTTP/1.1 200 OK\r\n{VERSION}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat(),
    )
}

/// A reply with no length. Unless it `is_whole`, it breaks off before its last chunk.
fn chunked(request: &str, headers: &str, body: &[u8], is_whole: bool) -> Reply {
    let head = format!("HTTP/1.1 200 OK\r\n{VERSION}{headers}transfer-encoding: chunked\r\n\r\n");
    let chunks =
        [format!("{:x}\r\n", body.len()).as_bytes(), body, if is_whole { b"\r\n0\r\n\r\n" } else { b"\r\n" }].concat();
    Reply::With([head.as_bytes(), if request.starts_with("HEAD") { b"" } else { &chunks }].concat())
}

/// The listing of these keys, in the XML of the service that `request` is for, or `None` if it asks for an object.
fn listing(request: &str, keys: &[&str], size: usize) -> Option<Reply> {
    let each = |form: &str| {
        keys.iter().map(|key| form.replace("KEY", key).replace("SIZE", &size.to_string())).collect::<String>()
    };
    let xml = if request.contains("list-type=2") {
        let form = "<Contents><Key>KEY</Key><Size>SIZE</Size><ETag>\"1\"</ETag><LastModified>2024-03-09T15:00:00Z</LastModified></Contents>";
        format!("<ListBucketResult>{}</ListBucketResult>", each(form))
    } else if request.contains("comp=list") {
        let form = "<Blob><Name>KEY</Name><Properties><Last-Modified>Sat, 09 Mar 2024 15:00:00 GMT</Last-Modified><Etag>1</Etag>\
            <Content-Length>SIZE</Content-Length><Content-Type>text/plain</Content-Type></Properties></Blob>";
        format!("<EnumerationResults><Blobs>{}</Blobs></EnumerationResults>", each(form))
    } else {
        return None;
    };
    Some(sized(xml.as_bytes()))
}

#[test]
fn an_object_that_comes_with_no_length_is_read_whole() {
    let log = log_of(&["a"]).repeat(500).into_bytes();
    let stored = gzip(&log);
    // A server sends such an object as it is stored, or unpacks it on the way.
    for (headers, body) in
        [("content-encoding: gzip\r\n", stored.clone()), ("x-goog-stored-content-encoding: gzip\r\n", log)]
    {
        let size = stored.len();
        let (address, _) = proxy("", move |request, _| {
            listing(request, &["logs/a.txt"], size).unwrap_or_else(|| chunked(request, headers, &body, true))
        });
        for url in ["gs://open/logs/", "gs://open/logs/a.txt", &format!("http://{address}/a.txt")] {
            assert_eq!(Run::of(&mut query(url, &address)).says(0, "").rows(), ["a"; 500], "{url} {headers}");
        }
    }
}

#[test]
fn a_broken_download_is_never_resumed_from_a_server_that_starts_again() {
    let log = log_of(&["a"]).repeat(500);
    let (address, _) = proxy("", move |request, _| {
        let is_whole = request.contains("range: bytes=");
        listing(request, &["logs/a.log"], 100).unwrap_or_else(|| chunked(request, "", log.as_bytes(), is_whole))
    });
    Run::of(&mut query("gs://open/logs/", &address)).says(1, "the server sends no parts");
}

#[test]
fn a_key_that_cannot_be_requested_is_named_and_the_rest_are_read() {
    let log = log_of(&["read"]);
    let (address, _) = proxy("", move |request, _| {
        let keys = ["logs//a&amp;b.log", "logs/../c.log", "logs/d.log", "logs/e.log", "logs/f.log/"];
        listing(request, &keys, log.len()).unwrap_or_else(|| sized(log.as_bytes()))
    });
    for scheme in ["s3", "gs", "az"] {
        let run = Run::of(&mut query(&format!("{scheme}://open/logs/"), &address));
        run.says(3, &format!("{scheme}://open/logs//a&b.log: not read"))
            .says(3, "logs/../c.log: not read")
            .says(3, "f.log/: not");
        assert_eq!(run.rows(), ["read", "read"]);
    }
}

#[test]
fn a_gcloud_file_that_cannot_be_used_does_not_stop_a_public_read() {
    let (address, requests) = proxy("", |request, _| match request.contains("/open/") {
        true => sized(log_of(&["public"]).as_bytes()),
        false => reply("403 Forbidden", b""),
    });
    let home = Scratch::new();
    let file = home.write(".config/gcloud/application_default_credentials.json", r#"{"type": "external_account"}"#);
    for (name, value) in [("HOME", home.root()), ("GOOGLE_APPLICATION_CREDENTIALS", &file)] {
        assert_eq!(Run::of(query("gs://open/a.log", &address).env(name, value)).says(0, "").rows(), ["public"]);
        Run::of(query("gs://shut/a.log", &address).env(name, value)).says(1, "$(gcloud auth print-access-token)");
    }
    assert!(!requests.lock().unwrap().concat().contains("authorization"));
    Run::of(query("gs://open/a.log", &address).env("GOOGLE_OAUTH_ACCESS_TOKEN", "made-up")).ok();
    assert!(requests.lock().unwrap().last().unwrap().contains("authorization: Bearer made-up"));
}

#[test]
fn a_user_who_is_denied_learns_how_to_export_a_login() {
    let (address, _) = proxy("", |_, _| reply("403 Forbidden", b""));
    Run::of(query("s3://shut/runs/", &address).env("AWS_PROFILE", "work"))
        .says(1, "eval \"$(aws configure export-credentials --format env)\"");
    Run::of(&mut query("az://shut/runs/", &address)).says(1, "az account get-access-token");
    klogq(&["query", "FROM lines", "az://shut/runs/"]).says(1, "AZURE_STORAGE_ACCOUNT");
}

#[test]
fn a_reply_that_ends_with_its_connection_must_have_the_listed_size() {
    let log = log_of(&["a"]).repeat(50);
    for (sent, status, words) in [(log.len(), 0, ""), (log.len() / 2, 1, "ended early")] {
        let log = log.clone();
        let (address, _) = proxy("", move |request, _| {
            let whole = || Reply::With(format!("HTTP/1.1 200 OK\r\n{VERSION}\r\n{}", &log[..sent]).into_bytes());
            listing(request, &["logs/a.log"], log.len()).unwrap_or_else(whole)
        });
        Run::of(&mut query("s3://open/logs/", &address)).says(status, words);
    }
}

#[test]
fn a_file_that_cannot_be_fetched_is_not_taken_for_a_copy() {
    let log = log_of(&["a"]);
    let (address, _) =
        proxy("", move |request, _| match listing(request, &["logs/a.log", "logs/a.log.gz"], log.len()) {
            None if request.contains(".gz ") => reply("403 Forbidden", b""),
            listed => listed.unwrap_or_else(|| sized(log.as_bytes())),
        });
    Run::of(&mut query("s3://open/logs/", &address)).says(1, "a.log.gz: access denied");
}
