//! Lets the tests that need the private corpus of logs show as ignored where there is none.

fn main() {
    println!("cargo::rerun-if-env-changed=KLOGQ_CORPUS");
    println!("cargo::rustc-check-cfg=cfg(corpus)");
    if std::env::var_os("KLOGQ_CORPUS").is_some_and(|path| !path.is_empty()) {
        println!("cargo::rustc-cfg=corpus");
    }
}
