//! `klogq worker`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{self, Poll};

use datafusion::common::{Result as DataFusionResult, exec_err};
use datafusion::execution::object_store::ObjectStoreRegistry;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion_distributed::{DistributedExt, Worker, WorkerQueryContext};
use futures::future::RemoteHandle;
use object_store::ObjectStore;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tonic::codegen::Service;
use tonic::codegen::http::{self, HeaderValue};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Status};
use url::Url;

use super::WorkerSettings;
use super::channels::{self, Channels, OTHER_VERSION, TOKEN_HEADER, TOKEN_VARIABLE, VERSION, VERSION_HEADER};
use super::codec::Codec;
use super::roots::Roots;
use crate::error::{Context, Error, Result};
use crate::functions;
use crate::network::{self, run_on};
use crate::scan::Diagnose;

/// Serves until it fails. `on_ready` is told where it listens.
pub async fn serve(
    settings: WorkerSettings,
    environment: &RuntimeEnv,
    diagnose: Diagnose,
    on_ready: impl FnOnce(SocketAddr),
) -> Result<()> {
    let token = channels::token()?;
    let channels = Channels::new(settings.authority.as_deref(), Arc::default())?;
    let roots = Arc::new(Roots::new(&settings.roots, settings.instance_credentials)?);
    let session = move |query: WorkerQueryContext| {
        let builder =
            query.builder.with_distributed_user_codec(Codec::OnWorker { roots: Arc::clone(&roots), diagnose });
        let mut state = builder.with_distributed_channel_resolver(channels.clone()).build();
        std::future::ready(functions::register(&mut state).map(|()| state))
    };
    let environment =
        RuntimeEnvBuilder::from_runtime_env(environment).with_object_store_registry(Arc::new(NoStores)).build_arc()?;
    let worker = Worker::from_session_builder(session).with_runtime_env(environment).with_version(VERSION);

    let mut server = Server::builder();
    if let Some((certificate, key)) = &settings.identity {
        let identity = Identity::from_pem(
            std::fs::read(certificate).about(certificate.display())?,
            std::fs::read(key).about(key.display())?,
        );
        let unusable = |_| {
            Error::new(format!("{} and {}: not a certificate and its key in PEM", certificate.display(), key.display()))
        };
        server = server.tls_config(ServerTlsConfig::new().identity(identity)).map_err(unusable)?;
    }
    // A port with no host means loopback.
    let address =
        if settings.listen.contains(':') { settings.listen.clone() } else { format!("127.0.0.1:{}", settings.listen) };
    let service = InterceptedService::new(worker.into_worker_server(), move |request| admit(request, &token));
    let service = OnComputeThreads { service, runtime: Handle::current() };
    let listener = run_on(network::runtime(), TcpListener::bind(address.clone())).await.about(&address)?;
    on_ready(listener.local_addr().about(&address)?);
    let served = server.serve_with_incoming(service, TcpIncoming::from(listener).with_nodelay(Some(true)));
    run_on(network::runtime(), served).await.map_err(|error| Error::new(format!("{address}: {error}")))
}

/// Moves each request from the network threads to the compute threads, so that its tasks run there.
#[derive(Clone)]
struct OnComputeThreads<S> {
    service: S,
    runtime: Handle,
}

impl<S, B> Service<http::Request<B>> for OnComputeThreads<S>
where
    S: Service<http::Request<B>, Response: Send + 'static, Error: Send + 'static, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = RemoteHandle<Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut task::Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        // A worker that is busy with another query must still answer a health check.
        let is_check = request.uri().path().ends_with("/GetWorkerInfo");
        run_on(if is_check { network::runtime() } else { &self.runtime }, self.service.call(request))
    }
}

fn admit(request: Request<()>, token: &HeaderValue) -> Result<Request<()>, Status> {
    let header = |name| request.metadata().get(name).map_or(&[][..], |value| value.as_bytes());
    if !bool::from(header(TOKEN_HEADER).ct_eq(token.as_bytes())) {
        return Err(Status::unauthenticated(format!("it has another {TOKEN_VARIABLE}")));
    }
    if header(VERSION_HEADER) != VERSION.as_bytes() {
        return Err(Status::failed_precondition(format!(
            "{OTHER_VERSION} {VERSION}, and the caller is {}",
            header(VERSION_HEADER).escape_ascii()
        )));
    }
    Ok(request)
}

/// DataFusion's own scans and writers reach files only through this, so a plan cannot use them to
/// read past the roots or to write.
#[derive(Debug)]
struct NoStores;

impl ObjectStoreRegistry for NoStores {
    fn register_store(&self, _: &Url, _: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        None
    }

    fn get_store(&self, _: &Url) -> DataFusionResult<Arc<dyn ObjectStore>> {
        exec_err!("it reads only logs; leave out --workers, or load the file first with CREATE TABLE ... AS")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_of_another_version_is_refused() {
        let request = |version: &'static str| {
            let mut request = Request::new(());
            request.metadata_mut().insert(TOKEN_HEADER, "Bearer t".parse().unwrap());
            request.metadata_mut().insert(VERSION_HEADER, version.parse().unwrap());
            admit(request, &HeaderValue::from_static("Bearer t"))
        };
        assert!(request(VERSION).is_ok());
        assert!(request("0.0.1").unwrap_err().message().ends_with("the caller is 0.0.1"));
    }
}
