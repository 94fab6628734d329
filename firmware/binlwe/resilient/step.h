#ifndef STEP_H
#define STEP_H

/* Keeps a function whole and under its own name when its caller is in the same file, so that a
 * campaign can strike at its entry or skip the call. */
#define STEP __attribute__((noinline, noclone))

#endif
