#include "scheme.h"

void keygen(void) {
    generator_start(coins);
    poly_sample(r1);
    poly_ntt(r1);
    poly_sample(sk);
    poly_ntt(sk);
    poly_subtract_times_a(pk, sk);
}

void encrypt(void) {
    generator_start(coins);
    poly_sample(e1);
    poly_ntt(e1);
    poly_sample(e2);
    poly_ntt(e2);
    poly_sample(e3);
    poly_encode(e3, message);
    poly_ntt(e3);
    poly_add_times_a(c1, e1);
    poly_add_product(c2, pk, e1);
}

void decrypt(void) {
    poly_copy(w, c2);
    poly_add_product(w, c1, sk);
    poly_inverse_ntt(w);
    poly_decode(decrypted, w);
}

void ntt(void) {
    poly_ntt(w);
}

void sampler(void) {
    generator_start(coins);
    poly_sample(w);
}

void nothing(void) {}
