//! Connections to workers, which send the token, detect a worker that falls silent, and add the
//! worker's name to every error. They also hand on the workers' notices.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context as TaskPoll, Poll};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::error::{DataFusionError, Result as DataFusionResult};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tonic::codegen::Service;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request};
use tonic::transport::{Certificate, Channel, ClientTlsConfig};
use url::Url;

use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;
use crate::scan::receive_notices;

pub const TOKEN_VARIABLE: &str = "KLOGQ_CLUSTER_TOKEN";
pub const TOKEN_HEADER: &str = "authorization";
pub const VERSION_HEADER: &str = "x-klogq-version";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The words by which a worker's refusal of another version is recognised.
pub const OTHER_VERSION: &str = "it is klogq";
pub const CONNECTION_LOST: &str = "the connection failed, broke or fell silent";

const PING_EVERY: Duration = Duration::from_secs(2);
/// How long to wait for a connection, or for the answer to a ping or to the first check.
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

/// The header that proves that the caller knows the shared secret.
pub fn token() -> Result<HeaderValue> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty());
    let token =
        token.ok_or_else(|| Error::usage(format!("set {TOKEN_VARIABLE} to the secret that the cluster shares")))?;
    let mut header = HeaderValue::from_str(&format!("Bearer {}", token.trim()))
        .map_err(|_| Error::usage(format!("{TOKEN_VARIABLE} holds a control character")))?;
    header.set_sensitive(true);
    Ok(header)
}

#[derive(Clone)]
pub struct Channels {
    token: HeaderValue,
    authority: Option<Certificate>,
    open: Arc<Mutex<HashMap<Url, Channel>>>,
    monitor: Arc<Monitor>,
}

pub enum Answer {
    Ready,
    Lost(Error),
}

impl Channels {
    pub fn new(authority: Option<&Path>, monitor: Arc<Monitor>) -> Result<Self> {
        let authority = authority.map(|path| std::fs::read(path).about(path.display())).transpose()?;
        Ok(Self { token: token()?, authority: authority.map(Certificate::from_pem), open: Arc::default(), monitor })
    }

    /// Asks whether a worker is there. It fails if the worker refuses this caller.
    pub async fn check(&self, url: &Url) -> Result<Answer> {
        let mut worker = self.worker(url)?;
        let error = match tokio::time::timeout(ANSWER_WITHIN, worker.get_worker_info(GetWorkerInfoRequest {})).await {
            Ok(Ok(_)) => return Ok(Answer::Ready),
            Ok(Err(error)) => Error::from(error),
            Err(_) => Error::new(format!("worker {}: no answer in {} s", worker.name, ANSWER_WITHIN.as_secs())),
        };
        let is_refusal = [TOKEN_VARIABLE, OTHER_VERSION].iter().any(|words| error.to_string().contains(words));
        if is_refusal { Err(error) } else { Ok(Answer::Lost(error)) }
    }

    fn worker(&self, url: &Url) -> Result<Named> {
        let name: Arc<str> = url.authority().into();
        let failed = |error: &dyn std::fmt::Display| Error::new(format!("worker {name}: {error}"));
        let mut open = self.open.lock();
        if !open.contains_key(url) {
            let endpoint = Channel::from_shared(url.to_string())
                .map_err(|error| failed(&error))?
                .connect_timeout(ANSWER_WITHIN)
                .tcp_nodelay(true);
            let mut endpoint = endpoint.http2_keep_alive_interval(PING_EVERY).keep_alive_timeout(ANSWER_WITHIN);
            match (url.scheme(), &self.authority) {
                ("https", Some(authority)) => {
                    endpoint = endpoint
                        .tls_config(ClientTlsConfig::new().ca_certificate(authority.clone()))
                        .map_err(|error| failed(&error))?;
                }
                ("https", None) => return Err(failed(&"give the certificate that signed its own with --tls-ca")),
                (_, Some(_)) => return Err(failed(&"--tls-ca was given, so its address must start with https://")),
                (_, None) => {}
            }
            // A connection stays on the runtime on which its channel was made.
            let _network = crate::network::runtime().enter();
            open.insert(url.clone(), endpoint.connect_lazy());
        }
        let channel = Signed { channel: open[url].clone(), token: self.token.clone() };
        Ok(Named {
            inner: create_worker_client(BoxCloneSyncChannel::new(channel)),
            name,
            monitor: Arc::clone(&self.monitor),
        })
    }
}

#[async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> DataFusionResult<Box<dyn WorkerChannel>> {
        Ok(Box::new(self.worker(url)?))
    }
}

/// Adds the token and the version to each request.
#[derive(Clone)]
struct Signed {
    channel: Channel,
    token: HeaderValue,
}

impl Service<Request<tonic::body::Body>> for Signed {
    type Response = <Channel as Service<Request<tonic::body::Body>>>::Response;
    type Error = tonic::transport::Error;
    type Future = <Channel as Service<Request<tonic::body::Body>>>::Future;

    fn poll_ready(&mut self, context: &mut TaskPoll<'_>) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<tonic::body::Body>) -> Self::Future {
        request.headers_mut().insert(TOKEN_HEADER, self.token.clone());
        request.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
        self.channel.call(request)
    }
}

struct Named {
    inner: Box<dyn WorkerChannel>,
    name: Arc<str>,
    monitor: Arc<Monitor>,
}

impl Named {
    fn namer(&self) -> impl Fn(DataFusionError) -> DataFusionError + Clone + Send + use<> {
        let name = Arc::clone(&self.name);
        move |error| {
            let text = Error::from(error).to_string();
            // gRPC's own form is `code: '...', message: "TEXT", source: ...`.
            let text = text.split_once("message: \"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or(&text);
            let is_lost =
                ["h2 protocol error", "http2 error", "transport error"].iter().any(|start| text.starts_with(start));
            let text = if is_lost { &format!("{CONNECTION_LOST} ({text})") } else { text };
            // An error that one worker passes on from another already has the right name.
            Error::new(
                text.find("worker ")
                    .filter(|&at| text[at..].contains(": ") && at < 40)
                    .map_or_else(|| format!("worker {name}: {text}"), |at| text[at..].to_owned()),
            )
            .into()
        }
    }
}

#[async_trait]
impl WorkerChannel for Named {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> DataFusionResult<BoxStream<'static, DataFusionResult<WorkerToCoordinatorMsg>>> {
        let replies = self.inner.coordinator_channel(headers, request, messages, metrics, context).await;
        let monitor = Arc::clone(&self.monitor);
        let take_notices = move |reply: DataFusionResult<WorkerToCoordinatorMsg>| {
            if let Ok(WorkerToCoordinatorMsg::TaskMetrics(task)) = &reply {
                let received = task.pre_order_plan_metrics.iter().try_for_each(|node| receive_notices(node, &monitor));
                received.map_err(|error| Error::new(format!("its notices cannot be read: {error}")))?;
            }
            reply
        };
        Ok(replies.map_err(self.namer())?.map(take_notices).map_err(self.namer()).boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> DataFusionResult<Vec<BoxStream<'static, DataFusionResult<RecordBatch>>>> {
        let partitions = self.inner.execute_task(headers, request, metrics, context).await.map_err(self.namer())?;
        Ok(partitions.into_iter().map(|rows| rows.map_err(self.namer()).boxed()).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> DataFusionResult<GetWorkerInfoResponse> {
        self.inner.get_worker_info(request).await.map_err(self.namer())
    }
}
