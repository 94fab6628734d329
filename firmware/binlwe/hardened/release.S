/* The output of a decryption, from its three lanes. Nothing shows whether they have agreed. */
    .file "release.S"
#include "steps.h"

routine release
    vote decrypted, kept, kept+PACKED, lane_message, PACKED
end_routine release
