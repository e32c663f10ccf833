//! The banners that divide a dump of a whole cluster into the logs of its containers.
//!
//! ```text
//! ==== START logs for container CONTAINER of pod NAMESPACE/POD ====    kubectl cluster-info dump
//! ==> kube-apiserver [49b4ef3c7b74] <==                                minikube logs, tail -v
//! ```

const END: &[u8] = b"==== END logs for container ";

#[derive(Debug, PartialEq, Eq)]
pub enum Banner {
    /// Opens the stream of this name.
    Start(String),
    /// Closes the section. The banner starts at this offset: if the log's last line has no newline,
    /// the banner follows it on the same line.
    End(usize),
}

impl Banner {
    #[inline]
    pub fn of(line: &[u8]) -> Option<Self> {
        let line = line.trim_ascii_end();
        if !line.ends_with(b"==") {
            return None;
        }
        if let Some(name) = line.strip_prefix(b"* ").unwrap_or(line).strip_prefix(b"==> ") {
            return Some(Self::Start(String::from_utf8_lossy(name.strip_suffix(b" <==")?).into_owned()));
        }
        match line.strip_prefix(b"==== START logs for container ") {
            Some(rest) => {
                let (container, pod) = str::from_utf8(rest.strip_suffix(b" ====")?).ok()?.split_once(" of pod ")?;
                Some(Self::Start(format!("{pod}/{container}")))
            }
            None => memchr::memmem::rfind(line, END).map(Self::End),
        }
    }
}
