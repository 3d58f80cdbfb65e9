// A game in the manner of old code: globals, static constructors, the C++ library and data files.
// It defines only the required functions. Its digest counts its frames.
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <string>

#include "arbiter.h"

static std::map<std::string, int> counters = [] {
    std::cout << "constructed" << std::endl;
    return std::map<std::string, int>{{"frames", 100}};
}();

static std::string line_of(const char *path, long from) {
    char line[64] = "";
    FILE *file = fopen(path, "r");
    assert(file && fseek(file, from, from < 0 ? SEEK_END : SEEK_SET) == 0 && fgets(line, sizeof line, file));
    assert(ftell(file) == 15 && fgetc(file) == EOF && fclose(file) == 0);
    return line;
}

static void check_files() {
    assert(line_of("maps/dune.txt", 0) == "sand and stone\n");
    assert(line_of("/maps/dune.txt", 5) == "and stone\n");
    assert(line_of("./maps/../../maps//dune.txt", -6) == "stone\n");
    assert(!fopen("/etc/passwd", "r") && errno == ENOENT);
    assert(!fopen("maps/dune.txt", "r+") && errno == EROFS);
    assert(!fopen("new.txt", "w") && errno == EROFS);
    assert(unlink("maps/dune.txt") != 0 && access("maps/dune.txt", R_OK) == 0);

    struct stat status;
    char word[5] = "";
    int fd = open("maps/dune.txt", O_RDONLY);
    assert(pread(fd, word, 3, 5) == 3 && !strcmp(word, "and"));
    assert(read(fd, word, 4) == 4 && !strcmp(word, "sand"));
    assert(fstat(fd, &status) == 0 && status.st_size == 15 && S_ISREG(status.st_mode));
    assert(close(fd) == 0 && read(fd, word, 1) == -1);
    assert(stat("maps", &status) == 0 && S_ISDIR(status.st_mode));

    std::string names;
    DIR *folder = opendir("maps");
    while (dirent *entry = readdir(folder)) names += entry->d_name + std::string(" ");
    assert(names == ". .. dune.txt floe.txt " && closedir(folder) == 0);
    assert(chdir("maps") == 0 && line_of("dune.txt", 0) == "sand and stone\n");
}

static uint8_t noise[8];

const char *arbiter_start(const arbiter_setup *setup, void **) {
    if (!strcmp(setup->mode, "sandbox")) {
        check_files();
        assert(time(nullptr) == 0 && !getenv("PATH") && getentropy(noise, sizeof noise) == 0);
    }
    return nullptr;
}

void arbiter_step(void *, const uint8_t *, size_t, arbiter_trace *) { counters["frames"]++; }

size_t arbiter_digest(void *, uint8_t digest[ARBITER_MAX_DIGEST]) {
    digest[0] = static_cast<uint8_t>(counters["frames"]);
    memcpy(digest + 1, noise, sizeof noise);
    return 1 + sizeof noise;
}

void arbiter_outcome(void *, arbiter_results *) {}
