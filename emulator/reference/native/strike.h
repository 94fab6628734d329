#ifndef STRIKE_H
#define STRIKE_H

#include "job.h"

/* Applies the fault's first strike now and the others at their sites, and runs to the end. */
End run_with_fault(const Strike *strikes);

#endif
