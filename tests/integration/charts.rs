//! `--format chart`.

use crate::support::klogq;

fn chart(sql: &str) -> Vec<String> {
    let lines: Vec<_> = klogq(&["query", sql, "-f", "chart"]).ok().lines().map(str::to_owned).collect();
    assert!(lines.iter().all(|line| line.chars().count() <= 80 && !line.contains('\x1b')), "{lines:#?}");
    lines
}

#[test]
fn bars_are_as_long_as_their_numbers() {
    let lines =
        chart("FROM (VALUES (200, 'ok', 70), (429, 'no\x1b', 35), (500, 'x', 0), (503, 'y', NULL)) t(status, word, n)");
    let expected = [
        "status, word  n".to_owned(),
        format!("200 ok          70 {}", "█".repeat(61)),
        format!("429 no\\x1b      35 {}▌", "█".repeat(30)),
        "500 x            0".to_owned(),
        "503 y         NULL".to_owned(),
    ];
    assert_eq!(lines, expected);
    assert_eq!(
        chart("FROM (VALUES (-1, 'a'), (3, 'b')) t(n, k)")[1..]
            .iter()
            .map(|line| line.matches(['░', '█']).count())
            .collect::<Vec<_>>(),
        [19, 55]
    );
}

#[test]
fn each_text_and_each_number_is_a_series_over_time() {
    let rows = "(VALUES (0, 'GET', 8), (1, 'GET', 4), (3, 'GET', 0), (2, 'PUT', 1)) t(at, verb, n)";
    let time = "to_timestamp(1710000000 + 60 * at)";
    let lines = chart(&format!("SELECT {time}, verb, n FROM {rows}"));
    let slots = |cells: &str| cells.chars().flat_map(|cell| [cell; 8]).collect::<String>();
    assert_eq!([&lines[0], &lines[9]], ["GET: n, highest 8 at 16:00", "PUT: n, highest 1 at 16:02"]);
    assert_eq!(
        [&lines[1], &lines[5], &lines[8]],
        [&format!("8 ┤{}", slots("█")), &format!("  │{}", slots("██")), &format!("0 ┤{}", slots("██ _"))]
    );
    assert_eq!(lines[16..18], ["  │".to_owned(), format!("0 ┤{}", slots("  █"))]);
    assert!(lines[19].contains("16:00") && lines[20].contains("2024-03-09"), "{lines:#?}");
    let lines = chart(&format!("SELECT {time}, n, 100 * n AS scaled FROM {rows}"));
    assert!(lines[0].starts_with("n, highest 8") && lines[10].starts_with("800 ┤█"), "{lines:#?}");
}

#[test]
fn negative_values_hang_from_zero() {
    let lines = chart("SELECT to_timestamp(at), n FROM (VALUES (0, 5), (1, 0), (2, -5)) t(at, n)");
    let cells = |line: usize| lines[line].chars().skip(4).step_by(8).collect::<String>();
    assert_eq!([1, 5, 6, 10].map(cells), ["█", "█_", "  ░", "  ░"]);
}

#[test]
fn a_spike_among_many_rows_is_drawn_and_what_is_left_out_is_said() {
    let lines = chart("SELECT to_timestamp(value), if(value = 54321, 9, 1) AS n FROM range(100000)");
    assert_eq!(lines[1].matches('█').count(), 1, "{lines:#?}");
    let lines = chart("SELECT to_timestamp(0), 'client ' || value, value AS n FROM range(100)");
    assert!(lines[0].starts_with("client 99") && lines.join(" ").contains("12 of 100 groups"), "{lines:#?}");
    chart("SELECT to_timestamp(value * 9000000000), 1e300 * (1 - value) FROM range(-1, 2)");
    chart("SELECT 'a', CAST('inf' AS DOUBLE) UNION ALL SELECT 'b', -1.7e308 UNION ALL SELECT 'c', 1.7e308");
}

#[test]
fn a_result_that_cannot_be_drawn_says_what_it_needs() {
    for sql in ["SELECT 'a', 'b'", "SELECT 1", "SELECT now(), 'a'"] {
        klogq(&["query", sql, "-f", "chart"]).says(1, "a chart needs a column of numbers, and a time or a label");
    }
    assert_eq!(chart("SELECT 'a', 1 WHERE false"), ["There is nothing to draw: no row has a number."]);
}
