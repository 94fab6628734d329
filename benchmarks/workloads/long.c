/* Forty decryptions in a row, each of which changes the next one's key. */
#include "../../tests/cases/decrypt.c"

void decrypt_many(void) {
    for (unsigned turn = 0; turn < 40; turn++) {
        decrypt();
        key[turn % 32] ^= message[turn % 32];
    }
}
