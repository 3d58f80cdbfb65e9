/* Plays a battle as seat 0's client, and prints its record as JSON Lines. In the game's folder:
 *
 *   cc -I. -o .client client/client.c brawl.c arbiter.c arbiter_guest.c
 *   ./.client GAME BUILD > battle.jsonl
 *
 * A real client sends its reports and its claim to the battle server, which writes the rest. */
#include <inttypes.h>
#include <stdio.h>

#include "arbiter.h"

#define SEAT 0

static void print_hex(const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) printf("%02x", bytes[i]);
}

static void send_report(void *game, const arbiter_reporter *reporter) {
    uint8_t digest[ARBITER_MAX_DIGEST];
    int64_t facts[ARBITER_MAX_FACTS];
    printf("{\"report\":{\"seat\":%d,\"frame\":%" PRIu32 ",\"frames_crc\":%" PRIu32 ",\"digest\":\"", SEAT,
           reporter->frame, reporter->frames_crc);
    print_hex(digest, arbiter_digest(game, digest));
    printf("\",\"facts\":[");
    for (size_t i = 0, count = arbiter_facts(game, SEAT, facts); i < count; i++) {
        printf("%s%" PRId64, i ? "," : "", facts[i]);
    }
    puts("]}}");
}

static void print_result(void *comma, uint32_t seat, arbiter_standing standing, uint32_t rank) {
    static const char *const words[] = {"loss", "draw", "win"};
    printf("%s{\"result\":\"%s\",\"rank\":%" PRIu32 ",\"values\":{", seat ? "}}," : "", words[standing], rank);
    *(const char **)comma = "";
}

static void print_value(void *comma, const char *name, int64_t value) {
    printf("%s\"%s\":%" PRId64, *(const char **)comma, name, value);
    *(const char **)comma = ",";
}

static void send_claim(void *game, uint32_t frame) {
    uint8_t digest[ARBITER_MAX_DIGEST];
    const char *comma;
    printf("{\"claim\":{\"seat\":%d,\"frame\":%" PRIu32 ",\"final_digest\":\"", SEAT, frame);
    print_hex(digest, arbiter_final_digest(game, digest));
    printf("\",\"outcome\":{\"seats\":[");
    arbiter_read_outcome(game, &(arbiter_outcome_reader){&comma, print_result, print_value});
    puts("}}]}}}");
}

int main(int count, char **arguments) {
    static arbiter_reporter reporter;
    if (count != 3) return fputs("usage: client GAME BUILD\n", stderr), 2;
    arbiter_player seats[] = {{"player-0", 0}, {"player-1", 1}};
    arbiter_setup setup = {arguments[2], "duel", 7, 33333, (const uint8_t *)"", 0, SEAT, 2, seats};
    void *game;
    const char *refusal = arbiter_start(&setup, &game);
    if (refusal) return fprintf(stderr, "%s\n", refusal), 1;
    printf("{\"arbiter_record\":1}\n{\"setup\":{\"battle_id\":\"%s-%s-client\",\"game\":\"%s\",\"build\":\"%s\","
           "\"mode\":\"duel\",\"seed\":\"7\",\"frame_us\":33333,"
           "\"seats\":[{\"player_id\":\"player-0\"},{\"player_id\":\"player-1\",\"team\":1}]}}\n",
           arguments[1], arguments[2], arguments[1], arguments[2]);

    arbiter_reporter_init(&reporter, 30, 0);
    send_report(game, &reporter);
    while (!arbiter_read_outcome(game, NULL)) {
        uint8_t frame[] = {1, reporter.frame % 3};
        arbiter_step(game, frame, sizeof frame, arbiter_reporter_begin(&reporter, frame, sizeof frame));
        printf("{\"frames\":{\"first\":%" PRIu32 ",\"frames\":[\"", reporter.frame);
        print_hex(frame, sizeof frame);
        puts("\"]}}");
        if (arbiter_reporter_end(&reporter)) send_report(game, &reporter);
    }
    send_claim(game, reporter.frame);
    puts("{\"end\":{}}");
    arbiter_reporter_free(&reporter);
    return 0;
}
