/* A brawl client for seat 1 that prints what it would send. Client.cs prints the same. */
#include <inttypes.h>
#include <stdio.h>

#include "arbiter.h"

static void print_hex(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) printf("%02x", bytes[i]);
    puts("");
}

int main(void) {
    static arbiter_reporter reporter;
    arbiter_setup setup = {.seed = UINT64_MAX, .seat_count = 2};
    void *game;
    arbiter_start(&setup, &game);
    arbiter_reporter_init(&reporter, 30, 0);
    for (int n = 1; n <= 400; n++) {
        uint8_t frame[] = {n % 3, n % 2 + 1}, digest[ARBITER_MAX_DIGEST];
        arbiter_step(game, frame, 2, arbiter_reporter_begin(&reporter, frame, 2));
        if (!arbiter_reporter_end(&reporter)) continue;
        printf("%" PRIu32 " %" PRIu32 " ", reporter.frame, reporter.frames_crc);
        print_hex(digest, arbiter_digest(game, digest));
    }
    for (uint32_t first = 100; first <= 400; first += 100) {
        arbiter_buffer evidence = {0};
        printf("%d ", arbiter_reporter_evidence(&reporter, first, first + 2, &evidence));
        print_hex(evidence.data, evidence.size);
    }
    arbiter_reporter_free(&reporter);
    return 0;
}
