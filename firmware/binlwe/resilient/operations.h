/* The fault-resilient, CCA2 Ring-BinLWE of Ebrahimi 2020.
 *
 * The operations take their arguments from variables.h, and need nothing else in RAM. They take
 * constant time. None reports an error: a failed check makes the output random. */
#ifndef OPERATIONS_H
#define OPERATIONS_H

#include "variables.h"

/* From a and coins: pk, sk, digest_a, digest_pk and digest_sk. Draws r1, then sk. */
void keygen(void);

/* From a, pk, their digests, message and coins: c1, c2, c3 and c4. Draws v. */
void encrypt(void);

/* From a, pk, sk, their digests, c1 to c4 and coins: decrypted. That is the message plus a mask,
 * byte by byte, and the mask is zero if the ciphertext is valid. */
void decrypt(void);

/* What keygen() does after its draws. From a, r1, sk and their digests: pk and digest_pk. */
void derive_public_key(void);

/* What encrypt() does after its draw. From a, pk, v, their digests and message: c1 to c4. */
void derive_ciphertext(void);

#endif
