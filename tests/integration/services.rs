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

#[test]
fn a_blob_that_is_appended_to_is_read_as_it_was_listed() {
    let (listed, longer) = (log_of(&["listed"]), log_of(&["listed", "later"]));
    for (kind, status) in [("AppendBlob", 0), ("BlockBlob", 1)] {
        let head = format!("HTTP/1.1 200 OK\r\n{}x-ms-blob-type: {kind}\r\n", VERSION.replacen('1', "2", 1));
        let (size, blob) = (listed.len(), format!("{head}content-length: {}\r\n\r\n{longer}", longer.len()));
        let (address, _) = proxy("", move |request, _| {
            listing(request, &["logs/a.log"], size).unwrap_or_else(|| Reply::With(blob.clone().into()))
        });
        let run = Run::of(&mut query("az://open/logs/", &address));
        assert_eq!(run.says(status, if status == 0 { "" } else { "changed" }).rows(), &["listed"][status as usize..]);
    }
}

#[test]
fn the_login_of_a_url_is_sent() {
    let (address, _) = proxy("", |request, _| match request.contains("authorization: Basic YWRhOmEvYg==") {
        true => sized(log_of(&["private"]).as_bytes()),
        false => reply("401 Unauthorized", b""),
    });
    assert_eq!(Run::of(&mut query(&format!("http://ada:a%2Fb@{address}/a.log"), &address)).rows(), ["private"]);
}

#[test]
fn a_key_with_brackets_is_not_a_pattern_and_a_stray_variable_is_no_key() {
    let (address, _) = proxy("", |_, _| sized(log_of(&["read"]).as_bytes()));
    assert_eq!(Run::of(&mut query("s3://open/[storage]/a.log", &address)).rows(), ["read"]);
    assert_eq!(
        Run::of(query("gs://open/a.log", &address).env("SERVICE_ACCOUNT", "builder@yard.example")).rows(),
        ["read"]
    );
}

#[test]
fn an_archived_object_is_named_as_such() {
    let (address, _) = proxy("", |request, _| {
        listing(request, &["logs/a.log"], 9)
            .unwrap_or_else(|| reply("403 Forbidden", b"<Error><Code>InvalidObjectState</Code></Error>"))
    });
    Run::of(&mut query("s3://cold/logs/", &address)).says(1, "logs/a.log: the object is archived");
}

#[test]
fn a_listing_that_never_comes_ends_the_query() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    Run::of(&mut query("s3://open/logs/", &silent.local_addr().unwrap().to_string())).says(1, "sent nothing for 45 s");
}

#[test]
fn the_two_names_of_a_container_log_in_a_bucket_count_once() {
    let (pod, link) = ("kind/cp/pods/n_p_1/etcd/0.log", format!("kind/cp/containers/p_n_etcd-{}.log", "a".repeat(64)));
    let (longer, shorter) = (log_of(&["one", "two"]), log_of(&["one"]));
    let (address, _) = proxy("", move |request, _| match listing(request, &[pod, &link], longer.len()) {
        Some(Reply::With(both)) => {
            let sizes = [&longer, &shorter].map(|text| format!("{link}</Key><Size>{}<", text.len()));
            Reply::With(String::from_utf8(both).unwrap().replace(&sizes[0], &sizes[1]).into())
        }
        _ => sized(if request.contains("/pods/") { &longer } else { &shorter }.as_bytes()),
    });
    assert_eq!(Run::of(&mut query("s3://open/kind/", &address)).rows(), ["one", "two"]);
}
