/* Brawl: each fighter strikes the next one who is standing, or heals, until one is left.
 *
 * A frame holds a byte for each seat: 0 waits, 1 strikes, 2 heals and 3 leaves.
 */
#include <stdlib.h>

#include "arbiter.h"

enum { FULL_HP = 100, TIME_LIMIT_FRAMES = 9000, FACT_COUNT = 3 };
enum { WAIT, STRIKE, HEAL, LEAVE };

typedef struct {
    int64_t hp;       /* 0 is out */
    int64_t cooldown; /* frames until it can act */
    int64_t score;    /* damage dealt */
} fighter;

typedef struct {
    int64_t frame;
    uint64_t rng;
    uint32_t seats;
    fighter fighters[];
} brawl;

static int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

const char *arbiter_spec(void) {
    return "fact hp more 0\n"
           "fact cooldown less 1\n"
           "fact score more 0\n"
           "value score more 0\n"
           "entry fighter seat hp cooldown score\n"
           "covers_outcome\n";
}

const char *arbiter_start(const arbiter_setup *setup, void **game) {
    if (setup->seat_count < 2) return "brawl needs at least 2 seats";
    brawl *b = *game = calloc(1, sizeof *b + setup->seat_count * sizeof(fighter));
    if (!b) abort();
    b->rng = setup->seed;
    b->seats = setup->seat_count;
    for (uint32_t seat = 0; seat < b->seats; seat++) b->fighters[seat].hp = FULL_HP;
    return NULL;
}

void arbiter_free(void *game) { free(game); }

size_t arbiter_facts(void *game, uint32_t seat, int64_t facts[ARBITER_MAX_FACTS]) {
    const fighter *f = &((brawl *)game)->fighters[seat];
    facts[0] = f->hp;
    facts[1] = f->cooldown;
    facts[2] = f->score;
    return FACT_COUNT;
}

static fighter *next_standing(brawl *b, uint32_t seat) {
    for (uint32_t step = 1; step < b->seats; step++) {
        fighter *other = &b->fighters[(seat + step) % b->seats];
        if (other->hp > 0) return other;
    }
    return NULL;
}

static void act(brawl *b, uint32_t seat, uint8_t input, arbiter_trace *trace) {
    fighter *me = &b->fighters[seat], *target = next_standing(b, seat);
    if (me->cooldown > 0) me->cooldown--;
    if (me->hp == 0) return;
    if (input == STRIKE && target && me->cooldown == 0) {
        int64_t damage = min(arbiter_range(&b->rng, 1, 6, "strike", trace), target->hp);
        target->hp -= damage;
        me->score += damage;
        me->cooldown = 10;
    } else if (input == HEAL && me->cooldown == 0) {
        me->hp = min(me->hp + arbiter_range(&b->rng, 1, 3, "heal", trace), FULL_HP);
        me->cooldown = 20;
    } else if (input == LEAVE) {
        me->hp = 0;
    }
}

void arbiter_step(void *game, const uint8_t *frame, size_t size, arbiter_trace *trace) {
    brawl *b = game;
    int64_t facts[ARBITER_MAX_FACTS];
    for (uint32_t seat = 0; seat < b->seats; seat++) {
        arbiter_note_facts(trace, seat, facts, arbiter_facts(b, seat, facts));
    }
    b->frame++;
    for (uint32_t seat = 0; seat < b->seats; seat++) act(b, seat, seat < size ? frame[seat] : WAIT, trace);
    for (uint32_t seat = 0; seat < b->seats; seat++) {
        const fighter *f = &b->fighters[seat];
        arbiter_note(trace, ARBITER_SYNC, "fighter", (int64_t[]){seat, f->hp, f->cooldown, f->score}, 4);
    }
}

size_t arbiter_digest(void *game, uint8_t digest[ARBITER_MAX_DIGEST]) {
    brawl *b = game;
    int64_t facts[ARBITER_MAX_FACTS];
    uint64_t hash = arbiter_hash(ARBITER_HASH_START, (int64_t[]){b->frame, (int64_t)b->rng}, 2);
    for (uint32_t seat = 0; seat < b->seats; seat++) hash = arbiter_hash(hash, facts, arbiter_facts(b, seat, facts));
    return arbiter_hash_finish(hash, digest);
}

static uint32_t count_with_hp(const brawl *b, int64_t at_least) {
    uint32_t count = 0;
    for (uint32_t seat = 0; seat < b->seats; seat++) count += b->fighters[seat].hp >= at_least;
    return count;
}

void arbiter_outcome(void *game, arbiter_results *results) {
    const brawl *b = game;
    if (count_with_hp(b, 1) > 1 && b->frame < TIME_LIMIT_FRAMES) return;
    for (uint32_t seat = 0; seat < b->seats; seat++) {
        const fighter *f = &b->fighters[seat];
        uint32_t rank = count_with_hp(b, f->hp + 1) + 1;
        bool tied = count_with_hp(b, f->hp) > 1;
        arbiter_result(results, rank > 1 ? ARBITER_LOSS : tied ? ARBITER_DRAW : ARBITER_WIN, rank);
        arbiter_result_value(results, "score", f->score);
    }
}

void arbiter_violations(void *game, const uint8_t *frame, size_t size, arbiter_found *found) {
    for (uint32_t seat = 0; seat < ((brawl *)game)->seats && seat < size; seat++) {
        if (frame[seat] > LEAVE) arbiter_violation(found, seat, "an unknown action");
    }
}

bool arbiter_save(void *game, arbiter_buffer *saved) {
    const brawl *b = game;
    arbiter_append_int(saved, (uint64_t)b->frame, 8);
    arbiter_append_int(saved, b->rng, 8);
    for (const fighter *f = b->fighters; f < b->fighters + b->seats; f++) {
        arbiter_append_int(saved, (uint64_t)f->hp, 8);
        arbiter_append_int(saved, (uint64_t)f->cooldown, 8);
        arbiter_append_int(saved, (uint64_t)f->score, 8);
    }
    return true;
}

static int64_t next_word(const uint8_t **saved) {
    *saved += 8;
    return (int64_t)arbiter_read_int(*saved - 8, 8);
}

const char *arbiter_load(const arbiter_setup *setup, const uint8_t *saved, size_t size, void **game) {
    if (size < 8 * (2 + FACT_COUNT * setup->seat_count)) return "the saved state is cut short";
    const char *refusal = arbiter_start(setup, game);
    if (refusal) return refusal;
    brawl *b = *game;
    b->frame = next_word(&saved);
    b->rng = (uint64_t)next_word(&saved);
    for (fighter *f = b->fighters; f < b->fighters + b->seats; f++) {
        f->hp = next_word(&saved);
        f->cooldown = next_word(&saved);
        f->score = next_word(&saved);
    }
    return NULL;
}
