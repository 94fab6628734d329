/* The kernel of `fetch`. */
    .file "fetch.S"
#include "steps.h"

    majority_kernel fetch_bytes
