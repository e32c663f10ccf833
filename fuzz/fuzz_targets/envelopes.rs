#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| klogq_fuzz::envelopes(data));
