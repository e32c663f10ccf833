//! Archives as tools write them.

use std::io::Write;

use crate::support::{Scratch, gzip, log_of, tar};

const SQL: &str = "SELECT file, message FROM lines";

#[test]
fn an_archive_from_macos_is_whole_and_gives_no_warning() {
    let scratch = Scratch::new();
    let attributes = b"\0\x05\x16\x07\0\x02\0\0Mac OS X";
    let (old, new) = (log_of(&["old"]), log_of(&["new"]));
    let archive = tar(&[
        ("._a.log", attributes),
        ("._a.log.1", attributes),
        ("a.log", new.as_bytes()),
        ("a.log.1", old.as_bytes()),
    ]);
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&archive).unwrap();
    for mut packed in [gzip(&archive), zstd::encode_all(&archive[..], 1).unwrap(), bzip2.finish().unwrap()] {
        packed.resize(10_240, 0);
        scratch.write("in", packed);
        let run = scratch.klogq(&["query", SQL, "in", "-f", "csv"]);
        assert_eq!((run.status, run.rows()), (0, vec!["in!a.log.1,old".to_owned(), "in!a.log,new".to_owned()]));
        assert!(!run.err.contains("warning"), "{run:?}");
    }
}

#[test]
fn a_sparse_member_has_its_own_name_and_its_holes() {
    let (first, second) = (log_of(&["first"]), log_of(&["second"]));
    let (map, size) = (format!("0,{},4096,{}", first.len(), second.len()), (4096 + second.len()).to_string());
    let mut map_in_data = format!("2\n{}\n", map.replace(',', "\n")).into_bytes();
    map_in_data.resize(512, 0);
    for (version, start) in
        [(("GNU.sparse.major", &b"1"[..]), &map_in_data[..]), (("GNU.sparse.map", map.as_bytes()), &[])]
    {
        let mut builder = tar::Builder::new(Vec::new());
        builder
            .append_pax_extensions([version, ("GNU.sparse.name", b"a.log"), ("GNU.sparse.realsize", size.as_bytes())])
            .unwrap();
        let (mut header, data) = (tar::Header::new_ustar(), [start, first.as_bytes(), second.as_bytes()].concat());
        header.set_size(data.len() as u64);
        builder.append_data(&mut header, "GNUSparseFile.0/a.log", &data[..]).unwrap();
        let scratch = Scratch::new();
        scratch.write("in", builder.into_inner().unwrap());
        assert_eq!(
            scratch.rows("SELECT file, record_id, message FROM lines", &["in"]),
            ["in!a.log,0,first", "in!a.log,4096,second"]
        );
    }
}

#[test]
fn a_zip_from_windows_explorer_is_read() {
    // Blocks that are only stored are the same in Deflate and in Deflate64, which is method 9.
    let log = log_of(&["large"]);
    let length = log.len() as u16;
    let block = [&[1][..], &length.to_le_bytes(), &(!length).to_le_bytes(), log.as_bytes()].concat();
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    writer
        .start_file(
            "a.log",
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
    writer.write_all(&block).unwrap();
    let mut archive = writer.finish().unwrap().into_inner();
    let mut checksum = flate2::Crc::new();
    checksum.update(log.as_bytes());
    // The method, the checksum and the size stand in the member's header, and again in the directory.
    for method in [8, memchr::memmem::rfind(&archive, b"PK\x01\x02").unwrap() + 10] {
        archive[method] = 9;
        archive[method + 6..][..4].copy_from_slice(&checksum.sum().to_le_bytes());
        archive[method + 14..][..4].copy_from_slice(&u32::from(length).to_le_bytes());
    }
    let scratch = Scratch::new();
    scratch.write("in", archive);
    assert_eq!(scratch.rows(SQL, &["in"]), ["in!a.log,large"]);
}
