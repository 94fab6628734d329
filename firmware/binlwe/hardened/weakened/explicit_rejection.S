/* In place of reject.S and release.S: the lanes vote on the message that they have decoded, and an
 * error flag then turns it into zeros. */
    .file "explicit_rejection.S"
#include "binlwe/hardened/steps.h"

routine reject
end_routine reject

routine release
    vote decrypted, kept, kept+PACKED, lane_message, PACKED
    copy substitute, decrypted, PACKED
    keep substitute, mask, PACKED
    xor decrypted, substitute, PACKED
end_routine release
