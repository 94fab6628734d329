/* The two multiplications of an encryption, which share the factor e1. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

/* product_a = a * e1 and product_pk = pk * e1, each checked, guarded and digested as by
 * secure_multiply(). Draws 2 * DEGREE random bytes, whichever file is linked. Constant time. */
void multiply_by_e1(void);

#endif
