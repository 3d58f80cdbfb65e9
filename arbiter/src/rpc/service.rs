//! The gRPC calls.

use std::sync::Arc;
use std::time::Duration;

use arbiter_proto as proto;
use arbiter_proto::arbiter_service_server::ArbiterService;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::QUEUED;
use super::scanner::Scanner;
use crate::engine::{Engine, OperatorError, Upload};
use crate::stats;
use crate::store::{Store, StoreError};

/// How long an upload can go without a message.
const UPLOAD_SILENCE: Duration = Duration::from_secs(60);
/// How often a watcher looks for what other processes have stored.
const WATCH_POLL: Duration = Duration::from_millis(500);
/// The size of a downloaded record's messages.
const DOWNLOAD_BYTES: usize = 256 << 10;
/// The longest reason that an operator can give.
const REASON_BYTES: usize = 2000;

type Reply<T> = Result<Response<T>, Status>;

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        Self::unavailable(error.to_string())
    }
}

impl From<OperatorError> for Status {
    fn from(error: OperatorError) -> Self {
        match error {
            OperatorError::Unknown(_) => Self::not_found(error.to_string()),
            OperatorError::Inapplicable(..) => Self::failed_precondition(error.to_string()),
            OperatorError::Store(error) => error.into(),
        }
    }
}

pub(super) struct Service(pub Arc<Engine>, pub Scanner);

#[tonic::async_trait]
impl ArbiterService for Service {
    type ShadowStream = ReceiverStream<Result<proto::ShadowResponse, Status>>;
    type WatchVerdictsStream = ReceiverStream<Result<proto::WatchVerdictsResponse, Status>>;
    type GetRecordStream = BoxStream<'static, Result<proto::GetRecordResponse, Status>>;
    type GetStatsStream = BoxStream<'static, Result<proto::GetStatsResponse, Status>>;
    type ExportSeatsStream = BoxStream<'static, Result<proto::ExportSeatsResponse, Status>>;

    async fn shadow(&self, request: Request<Streaming<proto::ShadowRequest>>) -> Reply<Self::ShadowStream> {
        if self.0.draining.is_cancelled() {
            return Err(Status::unavailable("this arbiter is stopping"));
        }
        let (responses, stream) = mpsc::channel(QUEUED);
        tokio::spawn(super::shadow::run(self.0.clone(), request.into_inner(), responses));
        Ok(Response::new(stream.into()))
    }

    async fn verify(
        &self,
        request: Request<Streaming<proto::VerifyRequest>>,
    ) -> Reply<proto::VerifyResponse> {
        let (mut requests, mut upload) = (request.into_inner(), None::<Upload>);
        let silent = |_| Status::deadline_exceeded(format!("the upload sent nothing for {UPLOAD_SILENCE:?}"));
        while let Some(request) = timeout(UPLOAD_SILENCE, requests.message()).await.map_err(silent)?? {
            request.check()?;
            let (begun, skip) = match (upload.take(), request.events().next()) {
                (Some(upload), _) => (upload, 0),
                (None, Some(setup)) => (Upload::new(self.0.clone(), setup).await?, 1),
                (None, None) => continue,
            };
            upload = Some(begun.add(request, skip).await?);
        }
        let upload = upload.ok_or_else(|| Status::invalid_argument("the record is empty"))?;
        Ok(Response::new(proto::VerifyResponse { verdict: Some(upload.finish().await?) }))
    }

    async fn get_verdict(
        &self,
        request: Request<proto::GetVerdictRequest>,
    ) -> Reply<proto::GetVerdictResponse> {
        let proto::GetVerdictRequest { battle_id, revision } = request.into_inner();
        match self.0.store.verdict(&battle_id, revision).await? {
            None if revision > 0 => {
                Err(Status::not_found(format!("battle {battle_id:?} has no revision {revision}")))
            }
            None => Err(OperatorError::Unknown(battle_id).into()),
            verdict => Ok(Response::new(proto::GetVerdictResponse { verdict })),
        }
    }

    async fn list_verdicts(
        &self,
        request: Request<proto::ListVerdictsRequest>,
    ) -> Reply<proto::ListVerdictsResponse> {
        Ok(Response::new(proto::ListVerdictsResponse {
            verdicts: self.0.store.list(request.get_ref()).await?,
        }))
    }

    async fn watch_verdicts(
        &self,
        request: Request<proto::WatchVerdictsRequest>,
    ) -> Reply<Self::WatchVerdictsStream> {
        let (engine, (responses, stream)) = (self.0.clone(), mpsc::channel(QUEUED));
        tokio::spawn(async move {
            let status = tokio::select! {
                error = follow(&engine, request.get_ref().after_cursor, &responses) => error.into(),
                () = engine.draining.cancelled() => Status::unavailable("this arbiter is stopping"),
                () = responses.closed() => return,
            };
            _ = responses.send(Err(status)).await;
        });
        Ok(Response::new(stream.into()))
    }

    async fn get_record(&self, request: Request<proto::GetRecordRequest>) -> Reply<Self::GetRecordStream> {
        let battle_id = request.into_inner().battle_id;
        let Some(proto::Record(bytes)) = self.0.store.record(&battle_id).await? else {
            return Err(match self.0.store.battle(&battle_id).await? {
                Some(_) => Status::not_found(format!("battle {battle_id:?}: its record has expired")),
                None => OperatorError::Unknown(battle_id).into(),
            });
        };
        let parts = (0..bytes.len()).step_by(DOWNLOAD_BYTES).map(move |start| {
            Ok(proto::GetRecordResponse {
                data: bytes[start..bytes.len().min(start + DOWNLOAD_BYTES)].into(),
            })
        });
        Ok(Response::new(futures::stream::iter(parts).boxed()))
    }

    async fn get_player(&self, request: Request<proto::GetPlayerRequest>) -> Reply<proto::GetPlayerResponse> {
        let (engine, player_id) = (&self.0, request.into_inner().player_id);
        let filter =
            proto::ListVerdictsRequest { player_id: player_id.clone(), limit: 1, ..Default::default() };
        let latest = engine.store.list(&filter).await?.pop();
        let seat =
            latest.as_ref().and_then(|verdict| verdict.seats.iter().find(|seat| seat.player_id == player_id));
        let (verdict, seat) = latest
            .as_ref()
            .zip(seat)
            .ok_or_else(|| Status::not_found(format!("no battle has the player {player_id:?}")))?;
        let cohorts = engine.cohorts_of(verdict, seat).await?;
        Ok(Response::new(proto::GetPlayerResponse { cohorts, ..engine.store.player(&player_id).await? }))
    }

    async fn list_builds(&self, _: Request<proto::ListBuildsRequest>) -> Reply<proto::ListBuildsResponse> {
        Ok(Response::new(proto::ListBuildsResponse { builds: self.0.builds.list() }))
    }

    async fn get_stats(&self, request: Request<proto::GetStatsRequest>) -> Reply<Self::GetStatsStream> {
        let steps = stats::groups(&self.0.store, request.into_inner()).map_err(Status::invalid_argument)?;
        self.1.run(steps).map(Response::new)
    }

    async fn export_seats(
        &self,
        request: Request<proto::ExportSeatsRequest>,
    ) -> Reply<Self::ExportSeatsStream> {
        let steps = stats::export(&self.0.store, request.into_inner()).map_err(Status::invalid_argument)?;
        self.1.run(steps).map(Response::new)
    }

    async fn rerule(&self, request: Request<proto::ReruleRequest>) -> Reply<proto::ReruleResponse> {
        Ok(Response::new(self.0.rerule(request.get_ref()).await?))
    }

    async fn resolve(&self, request: Request<proto::ResolveRequest>) -> Reply<proto::ResolveResponse> {
        let request = request.into_inner();
        if !request.status().is_final() {
            return Err(Status::invalid_argument("a battle can be resolved only as settled or void"));
        }
        if request.reason.trim().is_empty() || request.reason.len() > REASON_BYTES {
            return Err(Status::invalid_argument(format!("give a reason, of at most {REASON_BYTES} bytes")));
        }
        Ok(Response::new(proto::ResolveResponse { verdict: Some(self.0.resolve(&request).await?) }))
    }
}

/// Sends each revision after `cursor`, until the store fails.
async fn follow(
    engine: &Engine,
    mut cursor: i64,
    responses: &mpsc::Sender<Result<proto::WatchVerdictsResponse, Status>>,
) -> StoreError {
    let mut commits = engine.store.commits();
    loop {
        let verdicts = match engine.store.feed(cursor).await {
            Ok(verdicts) => verdicts,
            Err(error) => return error,
        };
        let is_cut = Store::is_cut(&verdicts);
        for verdict in verdicts {
            cursor = verdict.cursor;
            _ = responses.send(Ok(proto::WatchVerdictsResponse { verdict: Some(verdict) })).await;
        }
        if !is_cut {
            _ = timeout(WATCH_POLL, commits.changed()).await;
        }
    }
}
