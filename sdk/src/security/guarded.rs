//! A gRPC service behind a gate.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::{BoxFuture, ready};
use futures::{FutureExt, TryFutureExt};
use http_body::Frame;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::{Request, Response};
use tonic::server::NamedService;

use super::gate::Pass;
use super::{Gate, Role};

/// A service whose calls are refused before any of their messages is read, and are ended when their
/// token is revoked. See [`Gate::guard`].
#[derive(Clone)]
pub struct Guarded<S> {
    pub(super) service: S,
    pub(super) gate: Gate,
    pub(super) roles: fn(&str) -> &'static [Role],
}

impl<S: NamedService> NamedService for Guarded<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<Request<Body>> for Guarded<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send + 'static, Error: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.service.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let method = request.uri().path().rsplit('/').next().unwrap_or_default();
        match self.gate.admit(&request, (self.roles)(method)) {
            Ok(None) => self.service.call(request).boxed(),
            Ok(Some(pass)) => {
                // Both directions are cut, since a peer that does not read would never see its end.
                let request = request.map(|body| Revocable::wrap(body, pass.clone(), Err));
                let revocable = |body| Revocable::wrap(body, pass, trailers);
                self.service.call(request).map_ok(|response| response.map(revocable)).boxed()
            }
            Err(status) => {
                tracing::debug!(method, cause = status.message(), "refused a call");
                ready(Ok(status.into_http())).boxed()
            }
        }
    }
}

type Part = Result<Frame<Bytes>, Status>;

fn trailers(status: Status) -> Part {
    Ok(Frame::trailers(status.into_http::<()>().into_parts().0.headers))
}

/// One direction of a call.
struct Revocable {
    body: Body,
    /// `None` once it has happened.
    revoked: Option<BoxFuture<'static, Status>>,
    last_part: fn(Status) -> Part,
}

impl Revocable {
    fn wrap(body: Body, pass: Pass, last_part: fn(Status) -> Part) -> Body {
        Body::new(Self { body, revoked: Some(pass.revoked()), last_part })
    }
}

impl http_body::Body for Revocable {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Part>> {
        if let Some(Poll::Ready(status)) = self.revoked.as_mut().map(|revoked| revoked.poll_unpin(context)) {
            (self.body, self.revoked) = (Body::empty(), None);
            return Poll::Ready(Some((self.last_part)(status)));
        }
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
