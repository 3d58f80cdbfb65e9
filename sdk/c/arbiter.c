/* The helpers that a shadow and its clients share. See arbiter.h. */
#include "arbiter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NOTE, DRAW, FACTS, FRAME };
enum { TRACE_BYTES = 8 << 20, RING_BYTES = 4 << 20, EVIDENCE_BYTES = 256 << 10 };

/* Returns `size` new bytes at the end. */
static uint8_t *extend(arbiter_buffer *buffer, size_t size) {
    if (size > buffer->capacity - buffer->size) {
        size_t needed = buffer->size + size, doubled = 2 * buffer->capacity + 64;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = (uint8_t *)realloc(buffer->data, buffer->capacity);
        if (!buffer->data || needed < size) {
            fputs("arbiter kit: out of memory\n", stderr);
            abort();
        }
    }
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static void store(uint8_t *bytes, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)(value >> 8 * i);
}

void arbiter_append(arbiter_buffer *buffer, const void *bytes, size_t size) {
    if (size) memcpy(extend(buffer, size), bytes, size);
}

void arbiter_append_int(arbiter_buffer *buffer, uint64_t value, size_t size) {
    store(extend(buffer, size), value, size);
}

uint64_t arbiter_read_int(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | bytes[size];
    return value;
}

/* CRC-32 as in zlib. */
static uint32_t add_crc(uint32_t crc, const uint8_t *bytes, size_t size) {
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
    }
    return ~crc;
}

static bool wants(const arbiter_trace *trace, arbiter_level level) {
    return trace && level <= trace->level && level != ARBITER_OFF;
}

static void write_entry(arbiter_trace *trace, int kind, arbiter_level level, const void *key, size_t key_size,
                        const int64_t *values, size_t count) {
    if (key_size > 255) key_size = 255;
    if (count > 255) count = 255;
    bool wide = false;
    for (size_t i = 0; i < count; i++) wide |= values[i] < INT32_MIN || values[i] > INT32_MAX;
    size_t width = wide ? 8 : 4;
    uint8_t *entry = extend(&trace->bytes, 3 + key_size + width * count);
    entry[0] = (uint8_t)(kind | (int)level << 2 | (int)wide << 4);
    entry[1] = (uint8_t)key_size;
    entry[2] = (uint8_t)count;
    memcpy(entry + 3, key, key_size);
    for (size_t i = 0; i < count; i++) store(entry + 3 + key_size + width * i, (uint64_t)values[i], width);
    /* Half a frame would read as a difference, so all of it goes. */
    if (trace->bytes.size > TRACE_BYTES) {
        trace->bytes.size = trace->frame_start;
        trace->level = ARBITER_OFF;
    }
}

void arbiter_note(arbiter_trace *trace, arbiter_level level, const char *key, const int64_t *values,
                  size_t count) {
    if (wants(trace, level)) write_entry(trace, NOTE, level, key, strlen(key), values, count);
}

void arbiter_note_facts(arbiter_trace *trace, uint32_t seat, const int64_t *facts, size_t count) {
    uint8_t key = (uint8_t)seat;
    if (wants(trace, ARBITER_SYNC)) write_entry(trace, FACTS, ARBITER_SYNC, &key, 1, facts, count);
}

void arbiter_note_draw(arbiter_trace *trace, const char *site, int32_t low, int32_t high, int32_t value) {
    int64_t values[] = {low, high, value};
    if (wants(trace, ARBITER_SYNC)) write_entry(trace, DRAW, ARBITER_SYNC, site, strlen(site), values, 3);
}

void arbiter_note_frame(arbiter_trace *trace, uint32_t number, const uint8_t *frame, size_t size) {
    if (!wants(trace, ARBITER_SYNC)) return;
    int64_t values[] = {number, (int32_t)add_crc(0, frame, size)};
    trace->frame_start = trace->bytes.size;
    write_entry(trace, FRAME, ARBITER_SYNC, "", 0, values, 2);
}

/* SplitMix64's increment and output function. */
#define GOLDEN ARBITER_HASH_START
static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

int32_t arbiter_range(uint64_t *rng, int32_t low, int32_t high, const char *site, arbiter_trace *trace) {
    uint64_t span = high < low ? 1 : (uint64_t)((int64_t)high - low + 1);
    int32_t value = (int32_t)(low + (int64_t)((mix(*rng += GOLDEN) >> 32) * span >> 32));
    arbiter_note_draw(trace, site, low, high, value);
    return value;
}

uint64_t arbiter_hash(uint64_t hash, const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        hash = (hash ^ (uint64_t)values[i]) * GOLDEN;
        hash ^= hash >> 32;
    }
    return hash;
}

size_t arbiter_hash_finish(uint64_t hash, uint8_t *digest) {
    store(digest, mix(hash), 8);
    return 8;
}

void arbiter_reporter_init(arbiter_reporter *reporter, uint32_t interval, uint32_t frame) {
    memset(reporter, 0, sizeof *reporter);
    reporter->frame = frame;
    reporter->has_crc = frame == 0;
    reporter->level = ARBITER_SYNC;
    reporter->interval = interval;
}

static bool is_due(const arbiter_reporter *reporter) {
    return reporter->interval && reporter->frame % reporter->interval == 0;
}

arbiter_trace *arbiter_reporter_begin(arbiter_reporter *reporter, const uint8_t *frame, size_t size) {
    if (is_due(reporter)) {
        reporter->frames_crc = 0;
        reporter->has_crc = true;
    }
    uint8_t length[4];
    store(length, size, 4);
    reporter->frames_crc = add_crc(add_crc(reporter->frames_crc, length, 4), frame, size);
    reporter->frame++;

    arbiter_trace *trace = &reporter->ring[reporter->frame % ARBITER_RING_FRAMES];
    while (reporter->kept >= ARBITER_RING_FRAMES || reporter->kept_bytes > RING_BYTES) {
        arbiter_trace *oldest = &reporter->ring[(reporter->frame - reporter->kept--) % ARBITER_RING_FRAMES];
        reporter->kept_bytes -= oldest->bytes.size;
        /* The buffer moves on to the new frame, so that only kept frames hold memory. */
        arbiter_buffer spare = oldest->bytes;
        memset(oldest, 0, sizeof *oldest);
        free(trace->bytes.data);
        trace->bytes = spare;
    }
    trace->bytes.size = 0;
    trace->level = reporter->level;
    arbiter_note_frame(trace, reporter->frame, frame, size);
    return trace;
}

bool arbiter_reporter_end(arbiter_reporter *reporter) {
    reporter->kept++;
    reporter->kept_bytes += reporter->ring[reporter->frame % ARBITER_RING_FRAMES].bytes.size;
    return is_due(reporter);
}

bool arbiter_reporter_evidence(const arbiter_reporter *reporter, uint32_t first, uint32_t last,
                               arbiter_buffer *evidence) {
    uint32_t oldest = reporter->frame + 1 - reporter->kept;
    size_t size = 0;
    for (uint32_t n = first < oldest ? oldest : first; n <= last && n <= reporter->frame; n++) {
        const arbiter_buffer *trace = &reporter->ring[n % ARBITER_RING_FRAMES].bytes;
        if ((size += trace->size) > EVIDENCE_BYTES) return true;
        arbiter_append(evidence, trace->data, trace->size);
    }
    return (first ? first : 1) < oldest;
}

void arbiter_reporter_free(arbiter_reporter *reporter) {
    for (int i = 0; i < ARBITER_RING_FRAMES; i++) free(reporter->ring[i].bytes.data);
    memset(reporter, 0, sizeof *reporter);
}
