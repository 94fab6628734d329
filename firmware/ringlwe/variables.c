#include "scheme.h"

Poly pk ALIGNED, sk ALIGNED, c1 ALIGNED, c2 ALIGNED, w ALIGNED;
uint8_t message[DEGREE / 8], decrypted[DEGREE / 8], coins[SEED];

extern Poly r1 __attribute__((alias("pk")));
extern Poly e1 __attribute__((alias("w")));
extern Poly e2 __attribute__((alias("c1")));
extern Poly e3 __attribute__((alias("c2")));
