//! Prints the stalls in some logs, from a DataFusion context of one's own.
//!
//! `cargo run --all-features --example stalls -- fixtures/recorded/v1.34-text-v2`

use klogq::datafusion::prelude::SessionContext;
use klogq::{Options, Session};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let session = Session::open(std::env::args().skip(1), Options::default()).await?;
    let context = SessionContext::new();
    session.register(&context).await?;

    let stalls = "SELECT start_ts, duration_ms, clients, cause FROM episodes WHERE is_stall";
    context.sql(stalls).await?.show().await?;

    // An input that was only partly read is a notice, not an error.
    session.take_notices().iter().for_each(|notice| eprintln!("{notice}"));
    Ok(())
}
