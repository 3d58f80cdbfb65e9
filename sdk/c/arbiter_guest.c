/* Answers the arbiter's requests by calling the game. See arbiter.h. */
#include "arbiter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPTIONAL __attribute__((weak))
#define UNUSED __attribute__((unused))
#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(name)))
#else
#define EXPORT(name)
#endif

enum { VERSION = 1, BUCKETS = 256 };
enum { SPEC = 1, START, STEP, SAVE, DROP };
enum { DONE, REFUSED };

OPTIONAL const char *arbiter_spec(void) { return ""; }
OPTIONAL size_t arbiter_facts(UNUSED void *game, UNUSED uint32_t seat, UNUSED int64_t facts[ARBITER_MAX_FACTS]) {
    return 0;
}
OPTIONAL void arbiter_violations(UNUSED void *game, UNUSED const uint8_t *frame, UNUSED size_t size,
                                 UNUSED arbiter_found *found) {}
OPTIONAL size_t arbiter_final_digest(void *game, uint8_t digest[ARBITER_MAX_DIGEST]) {
    return arbiter_digest(game, digest);
}
OPTIONAL bool arbiter_save(UNUSED void *game, UNUSED arbiter_buffer *saved) { return false; }
OPTIONAL const char *arbiter_load(UNUSED const arbiter_setup *setup, UNUSED const uint8_t *saved,
                                  UNUSED size_t size, UNUSED void **game) {
    return "this game cannot load a saved state";
}
OPTIONAL void arbiter_free(UNUSED void *game) {}

typedef struct battle {
    struct battle *next;
    uint32_t id;
    void *game;
    arbiter_setup setup;
} battle;

struct arbiter_results {
    uint32_t count;
    size_t value_count_at;
    arbiter_buffer bytes;
    const arbiter_outcome_reader *reader; /* in a client, which is told instead */
};

struct arbiter_found {
    uint32_t count, frame;
    bool blamed[256];
    arbiter_buffer bytes;
};

static battle *battles[BUCKETS];
static uint8_t *request;
static size_t request_size, request_read;
static arbiter_buffer answer;

static void require(bool holds, const char *complaint) {
    if (holds) return;
    fprintf(stderr, "arbiter kit: %s\n", complaint);
    abort();
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    require(memory != NULL, "out of memory");
    return memory;
}

static const uint8_t *take(size_t size) {
    require(size <= request_size - request_read, "the request is cut short");
    request_read += size;
    return request + request_read - size;
}

static uint32_t take_u32(void) { return (uint32_t)arbiter_read_int(take(4), 4); }

/* A copy of the next `size` bytes, followed by a zero. */
static char *take_copy(size_t size) {
    const uint8_t *bytes = take(size);
    return (char *)memcpy(allocate(size, 1), bytes, size);
}

static void put_bytes(arbiter_buffer *to, const void *bytes, size_t size) {
    arbiter_append_int(to, size, 4);
    arbiter_append(to, bytes, size);
}

static void put_text(arbiter_buffer *to, const char *text) { put_bytes(to, text, strlen(text)); }

/* Adds to a count that was written before its items were known. */
static void add_to_count(arbiter_buffer *in, size_t at, size_t more) {
    uint64_t count = arbiter_read_int(in->data + at, 4) + more;
    for (size_t i = 0; i < 4; i++) in->data[at + i] = (uint8_t)(count >> 8 * i);
}

void arbiter_result(arbiter_results *results, arbiter_standing standing, uint32_t rank) {
    const arbiter_outcome_reader *reader = results->reader;
    uint32_t seat = results->count++;
    if (reader) {
        if (reader->result) reader->result(reader->context, seat, standing, rank);
        return;
    }
    arbiter_append_int(&results->bytes, standing, 1);
    arbiter_append_int(&results->bytes, rank, 4);
    results->value_count_at = results->bytes.size;
    arbiter_append_int(&results->bytes, 0, 4);
}

void arbiter_result_value(arbiter_results *results, const char *name, int64_t value) {
    require(results->count > 0, "arbiter_result must come before arbiter_result_value");
    if (results->reader) {
        if (results->reader->value) results->reader->value(results->reader->context, name, value);
        return;
    }
    add_to_count(&results->bytes, results->value_count_at, 1);
    put_text(&results->bytes, name);
    arbiter_append_int(&results->bytes, (uint64_t)value, 8);
}

bool arbiter_read_outcome(void *game, const arbiter_outcome_reader *reader) {
    static const arbiter_outcome_reader nobody = {NULL, NULL, NULL};
    arbiter_results results = {0, 0, {NULL, 0, 0}, reader ? reader : &nobody};
    arbiter_outcome(game, &results);
    return results.count > 0;
}

void arbiter_violation(arbiter_found *found, uint32_t seat, const char *rule) {
    if (seat >= sizeof found->blamed || found->blamed[seat]) return;
    found->blamed[seat] = true;
    found->count++;
    arbiter_append_int(&found->bytes, found->frame, 4);
    arbiter_append_int(&found->bytes, seat, 4);
    put_text(&found->bytes, rule);
}

static void take_setup(arbiter_setup *setup) {
    setup->build = take_copy(take_u32());
    setup->mode = take_copy(take_u32());
    setup->seed = arbiter_read_int(take(8), 8);
    setup->frame_us = take_u32();
    setup->config_size = take_u32();
    setup->config = (const uint8_t *)take_copy(setup->config_size);
    setup->viewpoint = take_u32();
    setup->seat_count = take_u32();
    arbiter_player *seats = (arbiter_player *)allocate(setup->seat_count, sizeof *seats);
    for (uint32_t seat = 0; seat < setup->seat_count; seat++) {
        seats[seat].id = take_copy(take_u32());
        seats[seat].team = take_u32();
    }
    setup->seats = seats;
}

static void free_battle(battle *b) {
    for (uint32_t seat = 0; seat < b->setup.seat_count; seat++) free((void *)b->setup.seats[seat].id);
    free((void *)b->setup.seats);
    free((void *)b->setup.config);
    free((void *)b->setup.mode);
    free((void *)b->setup.build);
    free(b);
}

/* Returns NULL if the game refuses. */
static battle *answer_start(uint32_t id) {
    battle *b = (battle *)allocate(0, sizeof *b);
    b->id = id;
    take_setup(&b->setup);
    bool resumes = *take(1);
    size_t size = take_u32();
    const char *refusal =
        resumes ? arbiter_load(&b->setup, take(size), size, &b->game) : arbiter_start(&b->setup, &b->game);
    arbiter_append_int(&answer, refusal ? REFUSED : DONE, 1);
    if (!refusal) return b;
    put_text(&answer, refusal);
    free_battle(b);
    return NULL;
}

static void put_digest(const battle *b, size_t (*digest)(void *, uint8_t *)) {
    uint8_t bytes[ARBITER_MAX_DIGEST];
    size_t size = digest ? digest(b->game, bytes) : 0;
    require(size <= sizeof bytes, "a digest is longer than 32 bytes");
    put_bytes(&answer, bytes, size);
}

static void put_facts(const battle *b) {
    size_t count_at = answer.size;
    arbiter_append_int(&answer, 0, 4);
    for (uint32_t seat = 0; seat < b->setup.seat_count; seat++) {
        int64_t facts[ARBITER_MAX_FACTS];
        size_t count = arbiter_facts(b->game, seat, facts);
        require(count <= ARBITER_MAX_FACTS, "a seat has more than 250 facts");
        add_to_count(&answer, count_at, count);
        for (size_t i = 0; i < count; i++) arbiter_append_int(&answer, (uint64_t)facts[i], 8);
    }
}

static void put_list(uint32_t count, arbiter_buffer *items) {
    arbiter_append_int(&answer, count, 4);
    arbiter_append(&answer, items->data, items->size);
    free(items->data);
}

static void answer_step(const battle *b) {
    /* Static, so that a game may keep the pointer in a global. */
    static arbiter_trace trace;
    arbiter_results results = {0, 0, {NULL, 0, 0}, NULL};
    arbiter_found found = {0, 0, {false}, {NULL, 0, 0}};
    uint32_t first = take_u32(), stepped = 0;
    trace.level = (arbiter_level)*take(1);
    trace.bytes.size = 0;
    bool wants_final = *take(1);

    arbiter_outcome(b->game, &results);
    for (; request_read < request_size && !results.count; stepped++) {
        size_t size = take_u32();
        const uint8_t *frame = take(size);
        found.frame = first + stepped;
        arbiter_violations(b->game, frame, size, &found);
        arbiter_note_frame(&trace, found.frame, frame, size);
        arbiter_step(b->game, frame, size, &trace);
        arbiter_outcome(b->game, &results);
    }
    trace.level = ARBITER_OFF;

    arbiter_append_int(&answer, DONE, 1);
    arbiter_append_int(&answer, stepped, 4);
    put_digest(b, arbiter_digest);
    put_digest(b, wants_final || results.count ? arbiter_final_digest : NULL);
    put_facts(b);
    put_list(found.count, &found.bytes);
    arbiter_append_int(&answer, results.count > 0, 1);
    if (results.count) put_list(results.count, &results.bytes);
    arbiter_append(&answer, trace.bytes.data, trace.bytes.size);
}

static void answer_save(const battle *b) {
    arbiter_buffer saved = {NULL, 0, 0};
    arbiter_append_int(&answer, DONE, 1);
    arbiter_append_int(&answer, arbiter_save(b->game, &saved), 1);
    put_bytes(&answer, saved.data, saved.size);
    free(saved.data);
}

EXPORT("arbiter_request") uint8_t *arbiter_request(uint32_t size) {
    request = (uint8_t *)realloc(request, size);
    require(request != NULL, "out of memory");
    request_size = size;
    return request;
}

EXPORT("arbiter_answer") const uint8_t *arbiter_answer(void) {
    request_read = answer.size = 0;
    take(4);
    uint32_t id = take_u32();
    uint8_t kind = *take(1);
    battle **place = &battles[id % BUCKETS];
    while (*place && (*place)->id != id) place = &(*place)->next;
    battle *b = *place;

    arbiter_append_int(&answer, 0, 4);
    if (kind == SPEC) {
        arbiter_append_int(&answer, DONE, 1);
        arbiter_append_int(&answer, VERSION, 4);
        put_text(&answer, arbiter_spec());
    } else if (kind == START && !b) {
        *place = answer_start(id);
    } else if (kind == STEP && b) {
        answer_step(b);
    } else if (kind == SAVE && b) {
        answer_save(b);
    } else {
        require(kind == DROP, "the request is unknown, or its battle has not started");
        if (b) {
            *place = b->next;
            arbiter_free(b->game);
            free_battle(b);
        }
        return NULL;
    }
    add_to_count(&answer, 0, answer.size - 4);
    return answer.data;
}
