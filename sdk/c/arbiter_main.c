/* Serves a game as a process, on standard input and output. See arbiter.h. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "arbiter.h"

#ifndef __wasm__
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <execinfo.h>

static void print_backtrace(int number) {
    void *frames[16];
    backtrace_symbols_fd(frames, backtrace(frames, 16), STDERR_FILENO);
    raise(number);
}

static void catch_crashes(void) {
    /* A stack of its own, for when the game has overflowed the usual one. */
    static char room[64 << 10];
    stack_t stack;
    memset(&stack, 0, sizeof stack);
    stack.ss_sp = room;
    stack.ss_size = sizeof room;
    sigaltstack(&stack, NULL);

    /* The first backtrace loads a library, which a signal handler must not. */
    void *frame;
    backtrace(&frame, 1);

    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = print_backtrace;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    const int crashes[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++) sigaction(crashes[i], &action, NULL);
}
#else
static void catch_crashes(void) {}
#endif

int main(void) {
    /* The protocol moves to descriptors that the game does not know of, and so cannot disturb. */
    FILE *requests = fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), "rb");
    FILE *answers = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "wb");
    if (!requests || !answers || !freopen("/dev/null", "rb", stdin) || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        perror("arbiter kit: cannot take over the standard streams");
        return 1;
    }
    /* What is still in a buffer at a crash is lost. */
    static char line[BUFSIZ];
    fflush(stdout);
    setvbuf(stdout, line, _IOLBF, sizeof line);
    catch_crashes();

    uint8_t header[4];
    while (fread(header, 1, 4, requests) == 4) {
        uint32_t size = (uint32_t)arbiter_read_int(header, 4);
        uint8_t *request = (uint8_t *)memcpy(arbiter_request(4 + size), header, 4);
        if (fread(request + 4, 1, size, requests) != size) return 1;
        const uint8_t *answer = arbiter_answer();
        if (!answer) continue;
        fwrite("\0\377ANSWER", 1, 8, answers);
        fwrite(answer, 1, 4 + arbiter_read_int(answer, 4), answers);
        if (fflush(answers) != 0) return 1;
    }
    return 0;
}
#endif
