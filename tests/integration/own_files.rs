//! The user's own files as tables.

use crate::support::Scratch;

fn read(name: &str, bytes: impl AsRef<[u8]>, columns: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write(name, bytes);
    scratch.rows(&format!("SELECT {columns} FROM '{name}'"), &[])
}

#[test]
fn a_csv_file_gives_the_same_rows_however_it_was_saved() {
    let clean = "team,code,pods\nGüter,007,3\n\"a b\",010,4\n";
    let utf_16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.to_owned(),
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n")),
        format!("sep=;\n{}", clean.replace(',', ";")),
    ];
    for bytes in texts.into_iter().map(String::into_bytes).chain([utf_16]) {
        assert_eq!(read("t.csv", &bytes, "team, code, pods + 1"), ["Güter,007,4", "a b,010,5"], "{bytes:?}");
    }
}

#[test]
fn the_type_of_a_column_holds_its_last_value_too() {
    let numbers: String = (0..30_000).map(|n| format!("{n},{n},{n}\n")).collect();
    let csv = format!("a,b,c\n{numbers}n/a,0.5,12345678901234567890123\n");
    assert_eq!(read("t.csv", csv, "last(a), last(b), last(c)"), ["n/a,0.5,12345678901234567890123"]);
    let records = "{\"a\":1}\n".repeat(30_000) + "{\"a\":1.5,\"b\":\"late\"}\n";
    assert_eq!(read("t.jsonl", records, "max(a), max(b)"), ["1.5,late"]);
}

#[test]
fn a_number_that_is_ambiguous_stays_text_and_is_named() {
    let scratch = Scratch::new();
    for cell in ["1.200", "1,200", "1 200", "1.200,50", "n/a"] {
        scratch.write("t.csv", format!("team;budget\nred;7\nblue;{cell}\n"));
        let run = scratch.klogq(&["query", "SELECT last(budget) FROM 't.csv'", "--format", "tsv"]);
        assert_eq!(run.says(0, &format!("t.csv:3: `budget` is read as text, since `{cell}`")).rows(), [cell]);
    }
    assert_eq!(read("t.csv", "a;b\n1.250;1,250\n0.5;0,5\n", "sum(a), sum(b)"), ["1.75,1.75"]);
}

#[test]
fn a_csv_file_that_cannot_be_read_rightly_is_an_error_that_names_it() {
    let scratch = Scratch::new();
    for bytes in [&b"a,b\n1,2\n3,4\n5,6,7\n"[..], b"a,b\nG\xfcter,1\n"] {
        scratch.write("t.csv", bytes);
        assert_eq!(scratch.klogq(&["query", "FROM 't.csv'"]).says(1, "t.csv").out, "");
    }
}
