-- This runs on SQLite and on PostgreSQL. Times are milliseconds since 1970; flags are 0 or 1.

-- The last cursor handed out. Every write updates this row first, so cursors are in commit order.
CREATE TABLE feed (last_seq BIGINT NOT NULL);
INSERT INTO feed (last_seq) VALUES (0);

-- Every revision, as an encoded Verdict. Rows are never changed or deleted.
CREATE TABLE verdicts (
    seq BIGINT PRIMARY KEY,
    battle_id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    body BYTEA NOT NULL,
    UNIQUE (battle_id, revision)
);

-- Each battle's latest revision, and what tells its record from another battle's.
CREATE TABLE battles (
    battle_id TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    status BIGINT NOT NULL,
    reason BIGINT NOT NULL,
    game TEXT NOT NULL,
    build TEXT NOT NULL,
    first_ruled_at BIGINT NOT NULL,
    setup_hash BYTEA NOT NULL,
    frames BIGINT NOT NULL,
    frames_crc BIGINT NOT NULL,
    ended BIGINT NOT NULL,
    had_finding BIGINT NOT NULL,
    has_record BIGINT NOT NULL,
    -- When the record began to age; 0 if it is kept for good, or gone.
    aging_since BIGINT NOT NULL
);
CREATE INDEX battles_by_seq ON battles (seq);
CREATE INDEX battles_by_status ON battles (status, seq);
CREATE INDEX battles_by_record ON battles (has_record, seq);
CREATE INDEX battles_by_finding ON battles (had_finding, seq);
CREATE INDEX battles_by_game ON battles (game, seq);
CREATE INDEX battles_by_build ON battles (build, seq);
-- Reason 3 is `unknown_build`.
CREATE INDEX battles_waiting ON battles (game, build, seq) WHERE reason = 3;
CREATE INDEX battles_by_age ON battles (aging_since) WHERE aging_since > 0;

-- Binary record files, in parts.
CREATE TABLE records (
    battle_id TEXT NOT NULL,
    part BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (battle_id, part)
);

-- Each seat's latest ruling, for players' histories.
CREATE TABLE seats (
    player_id TEXT NOT NULL,
    battle_id TEXT NOT NULL,
    seat BIGINT NOT NULL,
    ruling BIGINT NOT NULL,
    diverged BIGINT NOT NULL,
    faulted BIGINT NOT NULL,
    PRIMARY KEY (player_id, battle_id, seat)
);

-- What statistics need of each battle, packed: its latest rulings, and its fullest record's telemetry.
CREATE TABLE statistics (
    first_ruled_at BIGINT NOT NULL,
    battle_id TEXT NOT NULL,
    rulings BYTEA NOT NULL,
    telemetry BYTEA NOT NULL,
    PRIMARY KEY (first_ruled_at, battle_id)
);

-- Those rulings, counted by the hour in which their battles were first ruled on.
CREATE TABLE hours (
    kind BIGINT NOT NULL,
    hour BIGINT NOT NULL,
    name TEXT NOT NULL,
    total BIGINT NOT NULL,
    checked BIGINT NOT NULL,
    desynced BIGINT NOT NULL,
    PRIMARY KEY (kind, hour, name)
);

-- Each player's latest battle in each cohort, so that an account counts once however much it plays.
CREATE TABLE cohort_players (
    game TEXT NOT NULL,
    kind BIGINT NOT NULL,
    name TEXT NOT NULL,
    player_id TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    diverged BIGINT NOT NULL,
    -- By player first, so that a seat's rows are written to one page.
    PRIMARY KEY (player_id, game, kind, name)
);
CREATE INDEX cohort_players_by_time ON cohort_players (game, kind, name, seen_at, diverged);

-- The cohorts in which anyone has diverged. `stale` counts divergences since the last rating.
CREATE TABLE cohorts (
    game TEXT NOT NULL,
    kind BIGINT NOT NULL,
    name TEXT NOT NULL,
    stale BIGINT NOT NULL,
    tripped BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (game, kind, name)
);

-- The content that each build's name was first used with.
CREATE TABLE builds (
    game TEXT NOT NULL,
    build TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    PRIMARY KEY (game, build)
);
