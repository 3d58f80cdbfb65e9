//! Everything that is measured. The set is closed, so no client can invent a column or a metric.

/// Who measures something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The player's client, which may lie.
    Client,
    /// The battle server.
    Server,
}

macro_rules! names {
    ($(#[$about:meta])* $kind:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $kind {
            $($(#[$doc])* $variant,)*
        }

        impl $kind {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its key in a telemetry event.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

names! {
    /// A part of the context.
    Label {
        /// The device's model.
        Device = "device",
        /// Its operating system.
        Os = "os",
        /// Where the player is.
        Location = "location",
        /// The player's network.
        Carrier = "carrier",
        /// Where the battle server is.
        ServerLocation = "server_location",
        /// The setup's mode.
        Mode = "mode",
    }
}

names! {
    /// Something that is counted. "Up" is from the client to the battle server.
    Count {
        /// Packets that the client sent, resends included.
        UpSent = "up_sent",
        /// Those that repeated an earlier one.
        UpResent = "up_resent",
        /// Packets that reached the battle server.
        UpReceived = "up_received",
        /// Packets that did not.
        UpLost = "up_lost",
        /// Packets that the battle server sent, resends included.
        DownSent = "down_sent",
        /// Those that repeated an earlier one.
        DownResent = "down_resent",
        /// Packets that reached the client.
        DownReceived = "down_received",
        /// Packets that did not.
        DownLost = "down_lost",
        /// Logic ticks in which no frame ran.
        Stalls = "stalls",
        /// Logic ticks in which one ran.
        NormalReleases = "normal_releases",
        /// Logic ticks in which more than one ran.
        FastForwards = "fast_forwards",
        /// Times that the player lost its connection in mid-battle.
        Drops = "drops",
        /// 1 if stalls passed the level at which the game asks about lag.
        LagPrompts = "lag_prompts",
        /// 1 if the player complained of lag.
        LagComplaints = "lag_complaints",
    }
}

names! {
    /// Something whose values are summarised.
    Series {
        /// To the battle server and back, without the waiting at either end.
        Ping = "ping_us",
        /// From an upload until its frame runs.
        RoundTrip = "round_trip_us",
        /// The way to the battle server.
        UpLatency = "up_latency_us",
        /// The way back.
        DownLatency = "down_latency_us",
        /// Between the arrivals of consecutive frames.
        FrameInterval = "frame_interval_us",
        /// How far that is from a frame's duration, either way.
        FrameJitter = "frame_jitter_us",
        /// Pictures drawn in a second.
        DrawRate = "draw_fps",
        /// An input's first stage: from being produced to being uploaded.
        InputUpload = "input_upload_us",
        /// Its second: from there to being broadcast.
        InputBroadcast = "input_broadcast_us",
        /// Its third: from there to being executed.
        InputExecute = "input_execute_us",
        /// All three.
        InputTotal = "input_total_us",
    }
}

impl Label {
    /// Who knows it first hand. A battle server may also set a client's, and then prevails.
    pub const fn side(self) -> Side {
        match self {
            Self::ServerLocation | Self::Mode => Side::Server,
            _ => Side::Client,
        }
    }
}

impl Count {
    /// The packets on the way up: sent, resent, received and lost.
    pub const UP: [Self; 4] = [Self::UpSent, Self::UpResent, Self::UpReceived, Self::UpLost];
    /// The same on the way down.
    pub const DOWN: [Self; 4] = [Self::DownSent, Self::DownResent, Self::DownReceived, Self::DownLost];

    /// Who counts it: the sender of a packet, or its receiver.
    pub const fn side(self) -> Side {
        match self {
            Self::UpReceived | Self::UpLost | Self::DownSent | Self::DownResent | Self::Drops => Side::Server,
            _ => Side::Client,
        }
    }

    /// The counts whose sum it is a share of.
    pub const fn whole(self) -> &'static [Self] {
        match self {
            Self::UpResent => &[Self::UpSent],
            Self::DownResent => &[Self::DownSent],
            Self::UpLost => &[Self::UpLost, Self::UpReceived],
            Self::DownLost => &[Self::DownLost, Self::DownReceived],
            Self::Stalls | Self::NormalReleases | Self::FastForwards => {
                &[Self::Stalls, Self::NormalReleases, Self::FastForwards]
            }
            _ => &[],
        }
    }
}

impl Series {
    /// Where its values are capped. It is the same in every game, so that summaries can be added.
    pub const fn threshold(self) -> u64 {
        match self {
            Self::Ping | Self::InputBroadcast | Self::InputExecute => 400_000,
            Self::RoundTrip | Self::InputTotal => 600_000,
            Self::UpLatency | Self::DownLatency | Self::FrameInterval => 200_000,
            Self::FrameJitter | Self::InputUpload => 100_000,
            Self::DrawRate => 120,
        }
    }
}
