#ifndef STRIKE_H
#define STRIKE_H

#include "job.h"

/* Where a later strike has landed: its address, and which visit to it since the first strike. */
typedef struct {
    uint32_t address, visit;
} Landing;

/* Applies the fault's first strike now and the others in their turn, and runs to the end.
 * A strike that does not land leaves its entry of `landings` alone. */
End run_with_fault(const Strike *strikes, Landing *landings);

/* Gives the struck register or memory its faulty value. */
void strike_overwrite(const Strike *strike);

#endif
