/* ML-KEM (FIPS 203) as a workload: Keccak, rejection sampling and NTTs. Define K as 2, 3 or 4.
 * Call `tables` once, and then `keygen`, `encaps` and `decaps`. */
#include <stdint.h>
#include <string.h>

#define Q 3329
#define ETA1 (K == 2 ? 3 : 2)
#define DU (K == 4 ? 11 : 10)
#define DV (K == 4 ? 5 : 4)
#define EK (384 * K + 32)
#define DK (768 * K + 96)
#define CT (32 * (DU * K + DV))
#define NOINLINE __attribute__((noinline))

typedef int16_t poly[256];

typedef struct {
    uint64_t lane[25];
    unsigned at, rate;
} sponge;

uint8_t seed[64], message[32], ek[EK], dk[DK], ct[CT], sent[32], shared[32];
static int16_t zeta[128];
static uint64_t round_constant[24];

void tables(void) {
    uint8_t lfsr = 1;
    for (int round = 0; round < 24; round++)
        for (int j = 0; j < 7; j++) {
            round_constant[round] |= (uint64_t)(lfsr & 1) << ((1 << j) - 1);
            lfsr = lfsr << 1 ^ (lfsr >> 7) * 0x71;
        }
    for (int i = 0, power = 65536 % Q; i < 128; i++, power = power * 17 % Q) {
        int reversed = 0;
        for (int bit = 0; bit < 7; bit++) reversed |= (i >> bit & 1) << (6 - bit);
        zeta[reversed] = power > Q / 2 ? power - Q : power;
    }
}

static inline __attribute__((always_inline)) uint64_t rotate(uint64_t x, int n) {
    return n ? x << n | x >> (64 - n) : x;
}

/* Keccak-f[1600]. */
static NOINLINE void permute(uint64_t *a) {
    static const uint8_t offset[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                       25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
    for (int round = 0; round < 24; round++) {
        uint64_t c[5], b[25];
#pragma GCC unroll 5
        for (int x = 0; x < 5; x++) c[x] = a[x] ^ a[x + 5] ^ a[x + 10] ^ a[x + 15] ^ a[x + 20];
#pragma GCC unroll 5
        for (int x = 0; x < 5; x++) {
            uint64_t d = c[(x + 4) % 5] ^ rotate(c[(x + 1) % 5], 1);
#pragma GCC unroll 5
            for (int y = 0; y < 5; y++)
                b[y + 5 * ((2 * x + 3 * y) % 5)] = rotate(a[x + 5 * y] ^ d, offset[x + 5 * y]);
        }
#pragma GCC unroll 25
        for (int i = 0; i < 25; i++)
            a[i] = b[i] ^ (~b[i / 5 * 5 + (i + 1) % 5] & b[i / 5 * 5 + (i + 2) % 5]);
        a[0] ^= round_constant[round];
    }
}

static NOINLINE void absorb(sponge *s, const uint8_t *in, unsigned n) {
    while (n--) {
        ((uint8_t *)s->lane)[s->at++] ^= *in++;
        if (s->at == s->rate) permute(s->lane), s->at = 0;
    }
}

/* Starts a sponge, absorbs a and then b, and pads. */
static NOINLINE void begin(sponge *s, unsigned rate, uint8_t domain, const uint8_t *a, unsigned na,
                           const uint8_t *b, unsigned nb) {
    memset(s, 0, sizeof *s);
    s->rate = rate;
    absorb(s, a, na), absorb(s, b, nb);
    ((uint8_t *)s->lane)[s->at] ^= domain;
    ((uint8_t *)s->lane)[rate - 1] ^= 0x80;
    s->at = rate;
}

static NOINLINE void squeeze(sponge *s, uint8_t *out, unsigned n) {
    while (n--) {
        if (s->at == s->rate) permute(s->lane), s->at = 0;
        *out++ = ((uint8_t *)s->lane)[s->at++];
    }
}

static NOINLINE void hash(uint8_t *out, unsigned n, unsigned rate, uint8_t domain, const uint8_t *a,
                          unsigned na, const uint8_t *b, unsigned nb) {
    sponge s;
    begin(&s, rate, domain, a, na, b, nb), squeeze(&s, out, n);
}

/* a * b / 2^16 mod Q, partly reduced. */
static inline int16_t times(int16_t a, int16_t b) {
    int32_t p = a * b;
    return (p - (int16_t)(p * -3327) * Q) >> 16;
}

/* a mod Q, between -Q / 2 and Q / 2. */
static inline int16_t reduce(int16_t a) { return a - ((20159 * a + (1 << 25)) >> 26) * Q; }

static NOINLINE void ntt(poly p) {
    for (int half = 128, k = 1; half > 1; half >>= 1)
        for (int start = 0; start < 256; start += 2 * half, k++)
            for (int j = start; j < start + half; j++) {
                int16_t t = times(zeta[k], p[j + half]);
                p[j + half] = p[j] - t, p[j] += t;
            }
    for (int j = 0; j < 256; j++) p[j] = reduce(p[j]);
}

static NOINLINE void inverse_ntt(poly p) {
    for (int j = 0; j < 256; j++) p[j] = times(p[j], 1441);
    for (int half = 2, k = 127; half < 256; half <<= 1)
        for (int start = 0; start < 256; start += 2 * half, k--)
            for (int j = start; j < start + half; j++) {
                int16_t t = p[j];
                p[j] = reduce(t + p[j + half]), p[j + half] = times(zeta[k], p[j + half] - t);
            }
}

static NOINLINE void add_product(poly sum, const poly a, const poly b) {
    for (int j = 0; j < 256; j += 2) {
        int16_t z = j & 2 ? -zeta[64 + j / 4] : zeta[64 + j / 4];
        sum[j] += times(times(a[j + 1], b[j + 1]), z) + times(a[j], b[j]);
        sum[j + 1] += times(a[j], b[j + 1]) + times(a[j + 1], b[j]);
    }
}

static NOINLINE void add(poly sum, const poly p) {
    for (int j = 0; j < 256; j++) sum[j] += p[j];
}

/* Samples one entry of the matrix, by rejection. */
static NOINLINE void uniform(poly p, const uint8_t *rho, uint8_t x, uint8_t y) {
    sponge s;
    uint8_t block[168], index[2] = {x, y};
    begin(&s, 168, 0x1f, rho, 32, index, 2);
    for (int n = 0; n < 256;) {
        squeeze(&s, block, 168);
        for (uint8_t *b = block; b < block + 168 && n < 256; b += 3) {
            int low = b[0] | (b[1] & 15) << 8, high = b[1] >> 4 | b[2] << 4;
            if (low < Q) p[n++] = low;
            if (high < Q && n < 256) p[n++] = high;
        }
    }
}

static NOINLINE void unpack(poly p, const uint8_t *in, int bits) {
    for (uint32_t j = 0, pool = 0, have = 0; j < 256; j++, pool >>= bits, have -= bits) {
        for (; have < (uint32_t)bits; have += 8) pool |= (uint32_t)*in++ << have;
        p[j] = pool & ((1 << bits) - 1);
    }
}

static NOINLINE void noise(poly p, const uint8_t *key, uint8_t nonce, int eta) {
    uint8_t bytes[192];
    hash(bytes, 64 * eta, 136, 0x1f, key, 32, &nonce, 1);
    unpack(p, bytes, 2 * eta);
    for (int j = 0; j < 256; j++) {
        int a = p[j] & ((1 << eta) - 1), b = p[j] >> eta;
        p[j] = (a - (a >> 1) - (a >> 2)) - (b - (b >> 1) - (b >> 2));
    }
}

/* Writes `bits` bits for each coefficient. With fewer than 12, it compresses them first. */
static NOINLINE void pack(uint8_t *out, const poly p, int bits) {
    for (uint32_t j = 0, pool = 0, have = 0; j < 256; j++) {
        int16_t centred = reduce(p[j]);
        uint32_t x = centred + (centred >> 15 & Q);
        if (bits < 12) x = (uint64_t)((x << bits) + Q / 2) * 2580335 >> 33 & ((1 << bits) - 1);
        for (pool |= x << have, have += bits; have >= 8; have -= 8, pool >>= 8) *out++ = pool;
    }
}

static NOINLINE void decompress(poly p, const uint8_t *in, int bits) {
    unpack(p, in, bits);
    for (int j = 0; j < 256; j++) p[j] = (p[j] * Q + (1 << (bits - 1))) >> bits;
}

static NOINLINE void encrypt(uint8_t *out, const uint8_t *key, const uint8_t *m,
                             const uint8_t *coins) {
    poly y[K], sum, t;
    for (int i = 0; i < K; i++) noise(y[i], coins, i, ETA1), ntt(y[i]);
    for (int i = 0; i <= K; i++) {
        memset(sum, 0, sizeof sum);
        for (int j = 0; j < K; j++) {
            if (i < K) uniform(t, key + 384 * K, i, j);
            else unpack(t, key + 384 * j, 12);
            add_product(sum, t, y[j]);
        }
        inverse_ntt(sum), noise(t, coins, K + i, 2), add(sum, t);
        if (i == K) decompress(t, m, 1), add(sum, t);
        pack(out + 32 * DU * i, sum, i < K ? DU : DV);
    }
}

static NOINLINE void decrypt(uint8_t *m) {
    poly sum = {0}, u, s;
    for (int i = 0; i < K; i++)
        decompress(u, ct + 32 * DU * i, DU), ntt(u), unpack(s, dk + 384 * i, 12),
            add_product(sum, s, u);
    inverse_ntt(sum), decompress(u, ct + 32 * DU * K, DV);
    for (int j = 0; j < 256; j++) u[j] -= sum[j];
    pack(m, u, 1);
}

void keygen(void) {
    uint8_t seeds[64], k = K;
    poly s[K], sum, t;
    hash(seeds, 64, 72, 6, seed, 32, &k, 1);
    for (int i = 0; i < K; i++)
        noise(s[i], seeds + 32, i, ETA1), ntt(s[i]), pack(dk + 384 * i, s[i], 12);
    for (int i = 0; i < K; i++) {
        memset(sum, 0, sizeof sum);
        for (int j = 0; j < K; j++) uniform(t, seeds, j, i), add_product(sum, t, s[j]);
        for (int j = 0; j < 256; j++) sum[j] = times(sum[j], 1353);
        noise(t, seeds + 32, K + i, ETA1), ntt(t), add(sum, t), pack(ek + 384 * i, sum, 12);
    }
    memcpy(ek + 384 * K, seeds, 32), memcpy(dk + 384 * K, ek, EK),
        memcpy(dk + DK - 32, seed + 32, 32);
    hash(dk + DK - 64, 32, 136, 6, ek, EK, 0, 0);
}

void encaps(void) {
    uint8_t digest[32], keys[64];
    hash(digest, 32, 136, 6, ek, EK, 0, 0), hash(keys, 64, 72, 6, message, 32, digest, 32);
    encrypt(ct, ek, message, keys + 32), memcpy(sent, keys, 32);
}

/* Returns 0xff if two ciphertexts differ, and otherwise 0. Constant time. */
static NOINLINE uint8_t differ(const uint8_t *a, const uint8_t *b) {
    uint32_t any = 0;
    for (int i = 0; i < CT; i++) any |= a[i] ^ b[i];
    return -(-any >> 31);
}

static NOINLINE void choose(uint8_t *out, const uint8_t *other, uint8_t keep) {
    for (int i = 0; i < 32; i++) out[i] = other[i] ^ (keep & (out[i] ^ other[i]));
}

void decaps(void) {
    uint8_t m[32], keys[64], again[CT];
    decrypt(m), hash(keys, 64, 72, 6, m, 32, dk + DK - 64, 32);
    encrypt(again, dk + 384 * K, m, keys + 32);
    hash(shared, 32, 136, 0x1f, dk + DK - 32, 32, ct, CT);
    choose(shared, keys, differ(ct, again));
}
