//! Plays requests into the stream handler of a running engine. Every stream must come to rest, and
//! a verdict that it makes final must be what the stored record gives.
#![no_main]

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arbiter::battle::guard::Thresholds;
use arbiter::engine::{Engine, Session, Settings, assess};
use arbiter::store::Store;
use arbiter_fuzz::{BUILDS, FRESH_ID, parts, split};
use arbiter_proto::{ShadowRequest, notice};
use prost::Message;
use tokio::runtime::{Builder, Runtime};

static SERVICE: LazyLock<(Runtime, Arc<Engine>)> = LazyLock::new(|| {
    let (runtime, long) =
        (Builder::new_current_thread().enable_all().build().unwrap(), Duration::from_secs(3600));
    let settings = Settings {
        workers: 1,
        max_battles: 10_000,
        max_memory: u64::MAX,
        // The battles that one input leaves unfinished must not pile up under the next.
        reconnect_grace: Duration::ZERO,
        idle_timeout: long,
        end_grace: long,
        record_ttl: long,
        guard: Thresholds { players: 10, rate: 0.05 },
        guard_window: Duration::from_secs(1),
    };
    let engine = runtime.block_on(async {
        let store = Store::open(&tempfile::tempdir().unwrap().keep()).await.unwrap();
        Engine::start(settings, BUILDS.clone(), store).await
    });
    (runtime, engine)
});

async fn finish(engine: &Engine, mut session: Session) {
    session.stop_receiving();
    while !session.is_idle() {
        for notice in session.notices().await {
            if let Some(notice::Kind::Ruled(ruled)) = notice.kind
                && let Some(verdict) = ruled.verdict.filter(|verdict| verdict.made_final)
            {
                let record = engine.store.record(&verdict.battle_id).await.unwrap().unwrap();
                assert_eq!(Some(assess(&BUILDS, &record, None).unwrap().assessment), verdict.assessment);
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let id = format!("{:08x}", RUNS.fetch_add(1, Ordering::Relaxed));
    let input = split(input, FRESH_ID.as_bytes()).join(id.as_bytes());
    let (runtime, engine) = &*SERVICE;
    runtime.block_on(async {
        let mut session = Session::new(engine.clone());
        for part in parts(&input) {
            // An empty part, or one that would break a real stream, makes the sender reconnect.
            let request = ShadowRequest::decode(part).ok().filter(|_| !part.is_empty());
            let opened = request.as_ref().and_then(|request| request.open().ok());
            if opened.is_none_or(|opened| session.receive(&opened).is_err()) {
                finish(engine, std::mem::replace(&mut session, Session::new(engine.clone()))).await;
            }
        }
        finish(engine, session).await;
        // The engine's timers run only while this thread is in the runtime.
        tokio::task::yield_now().await;
    });
});
