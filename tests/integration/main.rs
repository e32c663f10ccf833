//! Tests of the `klogq` binary, as its users run it. They are one program, since each would take
//! long to link.

mod archives;
mod cases;
mod charts;
#[cfg(feature = "cluster")]
mod cluster;
mod commands;
mod costs;
mod damage;
mod diagnosis;
mod dialect;
mod docs;
mod envelopes;
mod export;
mod fleet;
mod follow;
mod formats;
mod incidents;
mod inputs;
mod invariance;
mod kubectl;
mod layers;
mod library;
mod limits;
mod own_files;
mod own_queries;
mod pastes;
mod public;
mod queries;
mod questions;
mod recordings;
mod redact;
mod redact_planted;
mod remote;
mod repeats;
mod report;
mod runbook;
mod runs;
mod screens;
mod secrets;
mod services;
mod shell;
mod sql;
mod support;
mod time;
mod typed_back;
