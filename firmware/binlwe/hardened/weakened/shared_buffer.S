/* In place of fetch.S: all lanes read the first bank alone. */
    .file "shared_buffer.S"
#include "binlwe/hardened/steps.h"

routine fetch_bytes
    run copy_bytes
end_routine fetch_bytes
