#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

Job job;

void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

void *allocate(size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, flags, -1, 0);
    require(memory != MAP_FAILED, "allocating memory");
    return memory;
}

/* A request is a series of parts, each with its size in bytes before it. */
static void *read_part(size_t item_size, size_t *count) {
    uint32_t size;
    require(fread(&size, sizeof size, 1, stdin) == 1, "reading the request");
    void *items = allocate(size);
    require(fread(items, 1, size, stdin) == size, "reading the request");
    *count = size / item_size;
    return items;
}

#define READ(list) ((list).items = read_part(sizeof *(list).items, &(list).count))

void job_read(void) {
    LIST(uint32_t) words;
    READ(words);
    job.core = words.items[0];
    job.return_address = words.items[1];
    job.budget = words.items[2];
    job.strikes_per_fault = words.items[3];
    READ(job.flash);
    READ(job.flash_starts);
    READ(job.regions);
    READ(job.ends);
    READ(job.outputs);
    READ(job.registers);
    READ(job.ram);
    READ(job.strikes);
}
