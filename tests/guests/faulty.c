/* Brawl, with faults to order. Put the C starter's folder on the include path.
 *
 * A frame that is the text "!" and a fault's name causes that fault and then plays as in brawl. A
 * setup whose mode is such a text causes it at the start.
 */
#define _DEFAULT_SOURCE
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define arbiter_start brawl_start
#define arbiter_step brawl_step
#include "brawl.c"
#undef arbiter_start
#undef arbiter_step

static volatile uint64_t turns;
static char *volatile hoard;

__attribute__((noinline)) void spring_trap(void) { __builtin_trap(); }

__attribute__((noinline)) void recurse(void) {
    if (++turns) recurse();
    turns++;
}

static void misbehave(const char *order, size_t size, arbiter_trace *trace) {
#define IS(name) (size == strlen("!" name) && memcmp(order, "!" name, size) == 0)
    if (size < 2 || order[0] != '!') return;
    printf("about to %.*s\n", (int)size - 1, order + 1);
    if (IS("trap")) spring_trap();
    if (IS("assert")) assert(turns == 42);
    if (IS("recurse")) recurse();
    if (IS("exit")) exit(3);
    while (IS("loop")) turns++;
    while (IS("sleep")) sleep(1);
    /* It gives up at 1 GiB, so that a broken limit fails a test and not the machine. */
    for (int i = 0; IS("hog") && i < 1024; i++) hoard = memset(malloc(1 << 20), 1, 1 << 20);
    for (int i = 0; IS("print") && i < 10000; i++) fprintf(i % 2 ? stdout : stderr, "chatter, line %d\n", i);
    static const int64_t zeros[255];
    for (int i = 0; IS("flood") && i < 3000; i++) arbiter_note(trace, ARBITER_SYNC, "flood", zeros, 255);
}

const char *arbiter_start(const arbiter_setup *setup, void **game) {
    misbehave(setup->mode, strlen(setup->mode), NULL);
    return brawl_start(setup, game);
}

void arbiter_step(void *game, const uint8_t *frame, size_t size, arbiter_trace *trace) {
    misbehave((const char *)frame, size, trace);
    brawl_step(game, frame, size, trace);
}
