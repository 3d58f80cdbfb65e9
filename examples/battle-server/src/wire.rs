//! What clients and the battle server say to each other.

use arbiter_sdk::proto::{Claim, Evidence, Frames, Report, Setup, Snapshot, Telemetry};
use prost::{Message, Oneof};
use sim_core::playout;

/// From a client.
#[derive(Clone, PartialEq, Oneof)]
pub enum Up {
    #[prost(message, tag = "1")]
    Join(Join),
    #[prost(message, tag = "2")]
    Inputs(Inputs),
    #[prost(message, tag = "3")]
    Report(Report),
    #[prost(message, tag = "4")]
    Evidence(Evidence),
    #[prost(message, tag = "5")]
    Claim(Claim),
    #[prost(message, tag = "6")]
    Telemetry(Telemetry),
}

/// To a client.
#[derive(Clone, PartialEq, Oneof)]
pub enum Down {
    #[prost(message, tag = "1")]
    Welcome(Welcome),
    #[prost(message, tag = "2")]
    Frame(Frame),
    /// Earlier frames, after a `Restore`.
    #[prost(message, tag = "3")]
    Missed(Frames),
    #[prost(message, tag = "4")]
    Restore(Restore),
    #[prost(message, tag = "5")]
    AskEvidence(Window),
    /// The battle has ended. It says nothing of who won.
    #[prost(message, tag = "6")]
    Over(()),
    #[prost(string, tag = "7")]
    Refused(String),
}

/// The first message on a connection.
#[derive(Clone, PartialEq, Message)]
pub struct Join {
    #[prost(string, tag = "1")]
    pub room: String,
    #[prost(string, tag = "2")]
    pub player: String,
    /// To rejoin, the one from the `Welcome`.
    #[prost(fixed64, optional, tag = "3")]
    pub ticket: Option<u64>,
    #[prost(bool, tag = "4")]
    pub wants_snapshot: bool,
    #[prost(string, tag = "5")]
    pub platform: String,
    #[prost(string, tag = "6")]
    pub client_build: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Welcome {
    #[prost(message, required, tag = "1")]
    pub setup: Setup,
    #[prost(uint32, tag = "2")]
    pub seat: u32,
    #[prost(fixed64, tag = "3")]
    pub ticket: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Inputs {
    #[prost(bytes, repeated, tag = "1")]
    pub inputs: Vec<Vec<u8>>,
    #[prost(message, required, tag = "2")]
    pub stamp: Stamp,
}

/// An upload's times. The battle server adds when it came, and hands it back.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Stamp {
    #[prost(uint64, optional, tag = "1")]
    pub produced: Option<u64>,
    #[prost(uint64, tag = "2")]
    pub uploaded: u64,
    #[prost(uint64, tag = "3")]
    pub reached: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Frame {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(bytes, tag = "2")]
    pub bytes: Vec<u8>,
    #[prost(uint64, tag = "3")]
    pub broadcast: u64,
    /// Only those of the client that it goes to.
    #[prost(message, repeated, tag = "4")]
    pub stamps: Vec<Stamp>,
}

/// Go back to the snapshot or, with none, to frame 0. The frames from there to `live` follow.
#[derive(Clone, PartialEq, Message)]
pub struct Restore {
    #[prost(message, optional, tag = "1")]
    pub snapshot: Option<Snapshot>,
    #[prost(uint32, tag = "2")]
    pub live: u32,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Window {
    #[prost(uint32, tag = "1")]
    pub first: u32,
    #[prost(uint32, tag = "2")]
    pub last: u32,
}

/// A message of either direction.
pub trait Wire: Sized + Send + 'static {
    /// The largest that is accepted.
    const MAX_BYTES: usize;

    fn to_bytes(&self) -> Vec<u8>;

    fn parse(bytes: &[u8]) -> Option<Self>;
}

macro_rules! wire {
    ($kind:ident, $envelope:ident, $tags:tt, $max_bytes:expr) => {
        #[derive(Message)]
        struct $envelope {
            #[prost(oneof($kind), tags = $tags)]
            kind: Option<$kind>,
        }

        impl Wire for $kind {
            const MAX_BYTES: usize = $max_bytes;

            fn to_bytes(&self) -> Vec<u8> {
                let mut bytes = Vec::new();
                self.encode(&mut bytes);
                bytes
            }

            fn parse(bytes: &[u8]) -> Option<Self> {
                $envelope::decode(bytes).ok()?.kind
            }
        }
    };
}

// The largest messages are a piece of evidence and a snapshot.
wire!(Up, UpEnvelope, "1, 2, 3, 4, 5, 6", 512 << 10);
wire!(Down, DownEnvelope, "1, 2, 3, 4, 5, 6, 7", 2 << 20);

impl From<playout::Parcel> for Inputs {
    fn from(playout::Parcel { stamp, inputs }: playout::Parcel) -> Self {
        Self { inputs, stamp: Stamp { produced: stamp.produced, uploaded: stamp.uploaded, reached: 0 } }
    }
}

impl From<Frame> for playout::Delivery {
    fn from(Frame { number, bytes, broadcast, stamps }: Frame) -> Self {
        let echo = |Stamp { produced, uploaded, reached }| playout::Echo {
            stamp: playout::Stamp { produced, uploaded },
            reached,
            broadcast,
        };
        Self { frame: number, bytes, echoes: stamps.into_iter().map(echo).collect() }
    }
}
