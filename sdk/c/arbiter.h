/* The arbiter's kit for games in C99 or C++.
 *
 *   arbiter.c        the helpers below, for the shadow and for clients
 *   arbiter_guest.c  calls the game, for the arbiter and for a client's claim (GCC or clang)
 *   arbiter_main.c   a `main` for a shadow that runs as a process; empty in WebAssembly
 *
 * A game defines four functions, and as many of the optional ones as it can. Its state must depend
 * on the setup and the frames and on nothing else. Nothing here is thread-safe.
 */
#ifndef ARBITER_H
#define ARBITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ARBITER_MAX_DIGEST 32
#define ARBITER_MAX_FACTS 250
#define ARBITER_NO_SEAT UINT32_MAX

/* Bytes that grow. Zero it to begin, and free `data` to end. */
typedef struct {
    uint8_t *data;
    size_t size, capacity;
} arbiter_buffer;

typedef struct {
    const char *id; /* the account */
    uint32_t team;
} arbiter_player;

/* What a battle starts from. It stays valid for as long as the battle. */
typedef struct {
    const char *build, *mode;
    uint64_t seed;
    uint32_t frame_us;
    const uint8_t *config; /* the game's own settings, followed by a zero byte */
    size_t config_size;
    uint32_t viewpoint; /* the local seat, or ARBITER_NO_SEAT; it must change nothing */
    uint32_t seat_count;
    const arbiter_player *seats;
} arbiter_setup;

/* Each level includes those before it. The arbiter compares ARBITER_SYNC entries. */
typedef enum { ARBITER_OFF, ARBITER_SYNC, ARBITER_EVENTS, ARBITER_DEBUG } arbiter_level;

/* The sync log. Test `level` to skip the work of gathering entries that will not be kept. */
typedef struct {
    arbiter_level level;
    arbiter_buffer bytes;
    size_t frame_start;
} arbiter_trace;

typedef enum { ARBITER_LOSS, ARBITER_DRAW, ARBITER_WIN } arbiter_standing;

typedef struct arbiter_results arbiter_results;
typedef struct arbiter_found arbiter_found;

/* ---- What every game defines ---- */

/* Makes the state at frame 0 and returns NULL, or returns why this setup cannot be played. The
 * other functions are given `*game`; a game that lives in globals leaves it alone. */
const char *arbiter_start(const arbiter_setup *setup, void **game);

/* Applies one frame: the bytes that the relay broadcast. It must accept any bytes. */
void arbiter_step(void *game, const uint8_t *frame, size_t size, arbiter_trace *trace);

/* Writes a checksum of the whole state, and returns its size. Leave out pointers and padding: they
 * differ between the shadow and a client. */
size_t arbiter_digest(void *game, uint8_t digest[ARBITER_MAX_DIGEST]);

/* Does nothing while the battle goes on. Once it is over, calls arbiter_result for each seat in
 * order. Nothing is stepped after that. It must be over once every seat has left. */
void arbiter_outcome(void *game, arbiter_results *results);

/* ---- What a game may define. Do not leave these alone in a static library: the linker would keep
 * the kit's defaults. ---- */

/* Declarations, one to a line:
 *   fact NAME more|less|neither MARGIN    a seat's fact, the way a cheater would move it, and the
 *                                         largest difference that rounding could cause
 *   value NAME more|less|neither MARGIN   the same for an outcome's value
 *   entry KEY FIELD...                    names for the integers of a trace entry
 *   covers_outcome                        equal final digests mean equal outcomes */
const char *arbiter_spec(void);

/* Writes a seat's facts in the order of the spec, and returns how many there are. */
size_t arbiter_facts(void *game, uint32_t seat, int64_t facts[ARBITER_MAX_FACTS]);

/* Calls arbiter_violation for each input in `frame` that the real client cannot produce. What only
 * the state forbids, such as a skill on cooldown, is ordinary lag. */
void arbiter_violations(void *game, const uint8_t *frame, size_t size, arbiter_found *found);

/* The digest that goes with a claim. The default is arbiter_digest. */
size_t arbiter_final_digest(void *game, uint8_t digest[ARBITER_MAX_DIGEST]);

/* Appends the whole state and returns true. The default returns false. */
bool arbiter_save(void *game, arbiter_buffer *saved);

/* As arbiter_start, from what arbiter_save wrote. `saved` is valid during the call only. */
const char *arbiter_load(const arbiter_setup *setup, const uint8_t *saved, size_t size, void **game);

/* Ends a battle. Needed only where one process hosts many. */
void arbiter_free(void *game);

/* ---- For arbiter_outcome and arbiter_violations (in arbiter_guest.c) ---- */

/* Gives the next seat's result. Rank 1 is first; 0 means that the game has no ranks. */
void arbiter_result(arbiter_results *results, arbiter_standing standing, uint32_t rank);

/* Adds a value, such as score or loot, to the latest result. */
void arbiter_result_value(arbiter_results *results, const char *name, int64_t value);

void arbiter_violation(arbiter_found *found, uint32_t seat, const char *rule);

/* ---- Tracing. `trace` may be NULL. Keys and counts are cut at 255. ---- */

void arbiter_note(arbiter_trace *trace, arbiter_level level, const char *key, const int64_t *values,
                  size_t count);

/* Logs a seat's facts. Do it first in each step, so that a memory edit shows ahead of its effects. */
void arbiter_note_facts(arbiter_trace *trace, uint32_t seat, const int64_t *facts, size_t count);

/* Logs a draw from the game's own random stream. */
void arbiter_note_draw(arbiter_trace *trace, const char *site, int32_t low, int32_t high, int32_t value);

/* Opens a frame. The kit does this; a game does not. */
void arbiter_note_frame(arbiter_trace *trace, uint32_t number, const uint8_t *frame, size_t size);

/* ---- A random stream and a digest, equal to sim-core's. A game may keep its own. ---- */

/* Draws from `low` to `high` inclusive, and traces it. `*rng` begins as the seed, and is part of
 * the state: digest it. */
int32_t arbiter_range(uint64_t *rng, int32_t low, int32_t high, const char *site, arbiter_trace *trace);

#define ARBITER_HASH_START UINT64_C(0x9e3779b97f4a7c15)

/* Returns `hash` with the values added. */
uint64_t arbiter_hash(uint64_t hash, const int64_t *values, size_t count);

/* Writes the 8-byte digest, and returns 8. */
size_t arbiter_hash_finish(uint64_t hash, uint8_t *digest);

/* ---- Bytes. Running out of memory aborts. ---- */

void arbiter_append(arbiter_buffer *buffer, const void *bytes, size_t size);

/* Appends the low `size` bytes of `value`, little-endian. */
void arbiter_append_int(arbiter_buffer *buffer, uint64_t value, size_t size);

/* Reads a little-endian integer of `size` bytes. */
uint64_t arbiter_read_int(const uint8_t *bytes, size_t size);

/* ---- The client's side ----
 *
 * A report holds the frame's number, arbiter_digest, the client's own seat's arbiter_facts and the
 * frames' CRC. Send one for frame 0, with a CRC of 0, and then one whenever it is due:
 *
 *     arbiter_step(game, frame, size, arbiter_reporter_begin(&reporter, frame, size));
 *     if (arbiter_reporter_end(&reporter)) send_report(reporter.frame, reporter.frames_crc, ...);
 *
 * At the outcome, stop stepping and send a claim: the frame, the final digest and the outcome. */

/* Is told each seat's result in order, each followed by that seat's values. */
typedef struct {
    void *context;
    void (*result)(void *context, uint32_t seat, arbiter_standing standing, uint32_t rank);
    void (*value)(void *context, const char *name, int64_t value);
} arbiter_outcome_reader;

/* Returns whether the battle is over, and if so gives its outcome to `reader`, which may be NULL.
 * It is in arbiter_guest.c. */
bool arbiter_read_outcome(void *game, const arbiter_outcome_reader *reader);

#define ARBITER_RING_FRAMES 300

typedef struct {
    uint32_t frame;      /* the last frame that was begun */
    uint32_t frames_crc; /* of the frames since the previous report was due */
    bool has_crc;        /* false from a resumption until a report has been due: then send none */
    arbiter_level level; /* may be changed between frames */
    /* The rest is private. */
    uint32_t interval, kept;
    size_t kept_bytes;
    arbiter_trace ring[ARBITER_RING_FRAMES];
} arbiter_reporter;

/* `interval` is the setup's report interval; 0 means no reports. `frame` is 0, or the frame after
 * which the state was saved. */
void arbiter_reporter_init(arbiter_reporter *reporter, uint32_t interval, uint32_t frame);

/* Begins the next frame, and returns the trace to step it with. */
arbiter_trace *arbiter_reporter_begin(arbiter_reporter *reporter, const uint8_t *frame, size_t size);

/* Ends the frame, and returns whether a report is due. */
bool arbiter_reporter_end(arbiter_reporter *reporter);

/* Appends the trace of frames `first` to `last`, which a finding asked for. Returns the evidence's
 * `cut`: whether some are missing, being too old or too many. */
bool arbiter_reporter_evidence(const arbiter_reporter *reporter, uint32_t first, uint32_t last,
                               arbiter_buffer *evidence);

void arbiter_reporter_free(arbiter_reporter *reporter);

/* ---- For a `main` of your own (in arbiter_guest.c) ---- */

/* Returns room for a request of `size` bytes, its own size included. */
uint8_t *arbiter_request(uint32_t size);

/* Carries the request out. Returns the answer, size first, or NULL if this request has none. */
const uint8_t *arbiter_answer(void);

#ifdef __cplusplus
}
#endif
#endif
