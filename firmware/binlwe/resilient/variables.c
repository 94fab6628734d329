#include "variables.h"

uint8_t a[DEGREE], pk[DEGREE], sk[PACKED];
uint8_t digest_a[DIGEST], digest_pk[DIGEST], digest_sk[DIGEST];

uint8_t message[PACKED], decrypted[PACKED];
uint8_t c1[DEGREE], c2[DEGREE], c3[PACKED], c4[PACKED];

uint8_t coins[PACKED];

uint8_t r1[PACKED], product_a[DEGREE];
uint8_t digest_r1[DIGEST], digest_product_a[DIGEST];

uint8_t v[PACKED], pad[PACKED], seed1[PACKED], seed2[PACKED], seed3[PACKED];
uint8_t e1[PACKED], e2[PACKED], e3[PACKED], product_pk[DEGREE], carrier[DEGREE];
uint8_t digest_v[DIGEST], digest_e1[DIGEST], digest_e2[DIGEST], digest_e3[DIGEST];
uint8_t digest_product_pk[DIGEST], digest_carrier[DIGEST];
uint8_t digest_c1[DIGEST], digest_c2[DIGEST];

uint8_t product_c1[DEGREE], w[DEGREE], candidate[PACKED];
uint8_t digest_product_c1[DIGEST], digest_w[DIGEST], digest_candidate[DIGEST];
uint8_t digest_pad[DIGEST], digest_c3[DIGEST];

uint8_t new_c1[DEGREE], new_c2[DEGREE], new_c4[PACKED];
uint8_t eq_c1[DEGREE], eq_c2[DEGREE], eq_c4[PACKED], difference[PACKED], mask[PACKED];
uint8_t digest_new_c1[DIGEST], digest_new_c2[DIGEST];
uint8_t digest_eq_c1[DIGEST], digest_eq_c2[DIGEST], digest_eq_c4[DIGEST];
uint8_t digest_mask[DIGEST];
