/* A boot check as a workload: SHA-256 of an image, then ECDSA on P-256. It branches on its data.
 * Call `tables` once, and then `boot`. */
#include <stdint.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

typedef uint32_t num[8]; /* 256 bits, with the lowest word first */

/* A modulus m, with 2^512 mod m and -1/m mod 2^32 for Montgomery multiplication. */
typedef struct {
    num m, r2;
    uint32_t inverse;
} field;

/* Jacobian coordinates, in Montgomery form. z is 0 at infinity. */
typedef struct {
    num x, y, z;
} point;

uint8_t image[1024], public_key[64], signature[64], booted;
static field P = {{~0u, ~0u, ~0u, 0, 0, 0, 1, ~0u}, {0}, 1};
static field N = {
    {0xfc632551, 0xf3b9cac2, 0xa7179e84, 0xbce6faad, ~0u, ~0u, 0, ~0u}, {0}, 0xee00bc4f};
static const num ONE = {1}, GX = {0xd898c296, 0xf4a13945, 0x2deb33a0, 0x77037d81,
                                  0x63a440f2, 0xf8bce6e5, 0xe12c4247, 0x6b17d1f2},
                 GY = {0x37bf51f5, 0xcbb64068, 0x6b315ece, 0x2bce3357,
                       0x7c0f9e16, 0x8ee7eb4a, 0xfe1a7f9b, 0x4fe342e2};
static const uint32_t ROUND[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static inline uint32_t rotate(uint32_t x, int n) { return x >> n | x << (32 - n); }

static inline uint32_t word(const uint8_t *b) {
    return (uint32_t)b[0] << 24 | b[1] << 16 | b[2] << 8 | b[3];
}

static NOINLINE void compress(uint32_t *state, const uint8_t *block) {
    uint32_t w[64], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4],
                    f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < 16; i++) w[i] = word(block + 4 * i);
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + (rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ w[i - 15] >> 3) +
               w[i - 7] + (rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ w[i - 2] >> 10);
    for (int i = 0; i < 64; i++) {
        uint32_t t = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (g ^ (e & (f ^ g))) +
                     ROUND[i] + w[i];
        uint32_t u = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + t, d = c, c = b, b = a, a = t + u;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f,
        state[6] += g, state[7] += h;
}

static NOINLINE void digest(num out) {
    uint32_t state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    uint8_t last[64] = {0x80, [62] = sizeof image * 8 >> 8};
    for (unsigned at = 0; at < sizeof image; at += 64) compress(state, image + at);
    compress(state, last);
    for (int i = 0; i < 8; i++) out[i] = state[7 - i];
}

static NOINLINE void load(num out, const uint8_t *bytes) {
    for (int i = 0; i < 8; i++) out[i] = word(bytes + 28 - 4 * i);
}

static NOINLINE int is_zero(const num a) {
    uint32_t any = 0;
    for (int i = 0; i < 8; i++) any |= a[i];
    return !any;
}

static NOINLINE int compare(const num a, const num b) {
    for (int i = 8; i--;)
        if (a[i] != b[i]) return a[i] > b[i] ? 1 : -1;
    return 0;
}

static NOINLINE uint32_t plus(num r, const num a, const num b) {
    uint64_t c = 0;
    for (int i = 0; i < 8; i++, c >>= 32) r[i] = c += (uint64_t)a[i] + b[i];
    return c;
}

static NOINLINE uint32_t minus(num r, const num a, const num b) {
    int64_t c = 0;
    for (int i = 0; i < 8; i++, c >>= 32) r[i] = c += (int64_t)a[i] - b[i];
    return c;
}

static void add(num r, const num a, const num b, const field *f) {
    if (plus(r, a, b) || compare(r, f->m) >= 0) minus(r, r, f->m);
}

static void sub(num r, const num a, const num b) {
    if (minus(r, a, b)) plus(r, r, P.m);
}

#ifdef __ARM_ARCH_6M__
/* The Cortex-M0 has no long multiplication. With the compiler's routine, `boot` would exceed the
 * step limit of a golden run. */
static inline __attribute__((always_inline)) uint64_t product(uint32_t a, uint32_t b) {
    uint32_t low = (a & 0xffff) * (b & 0xffff), left = (a >> 16) * (b & 0xffff) + (low >> 16);
    uint32_t right = (a & 0xffff) * (b >> 16) + (left & 0xffff);
    uint32_t high = (a >> 16) * (b >> 16) + (left >> 16) + (right >> 16);
    return (uint64_t)high << 32 | (right << 16 | (low & 0xffff));
}
#else
#define product(a, b) ((uint64_t)(a) * (b))
#endif

/* r = a * b / 2^256 mod m. It ends with a conditional subtraction. */
static NOINLINE void mul(num r, const num a, const num b, const field *f) {
    uint32_t t[9] = {0};
    for (int i = 0; i < 8; i++) {
        uint64_t x = product(a[0], b[i]) + t[0];
        uint32_t m = (uint32_t)x * f->inverse;
        uint64_t y = product(m, f->m[0]) + (uint32_t)x;
        for (int j = 1; j < 8; j++) {
            x = product(a[j], b[i]) + t[j] + (x >> 32);
            t[j - 1] = y = product(m, f->m[j]) + (uint32_t)x + (y >> 32);
        }
        x = (x >> 32) + (y >> 32) + t[8], t[7] = x, t[8] = x >> 32;
    }
    if (t[8] || compare(t, f->m) >= 0) minus(r, t, f->m);
    else memcpy(r, t, 32);
}

/* r = a^(m - 2), in Montgomery form. */
static NOINLINE void invert(num r, const num a, const field *f) {
    num power, exponent;
    memcpy(exponent, f->m, 32), exponent[0] -= 2, memcpy(power, a, 32);
    for (int bit = 255; bit--;) {
        mul(power, power, power, f);
        if (exponent[bit / 32] >> bit % 32 & 1) mul(power, power, a, f);
    }
    memcpy(r, power, 32);
}

static NOINLINE void twice(point *p) {
    num zz, yy, s, m, t;
    mul(zz, p->z, p->z, &P), mul(yy, p->y, p->y, &P), mul(p->z, p->y, p->z, &P),
        add(p->z, p->z, p->z, &P);
    sub(m, p->x, zz), add(t, p->x, zz, &P), mul(m, m, t, &P), add(t, m, m, &P), add(m, m, t, &P);
    add(yy, yy, yy, &P), mul(s, p->x, yy, &P), add(s, s, s, &P);
    mul(p->x, m, m, &P), sub(p->x, p->x, s), sub(p->x, p->x, s);
    mul(yy, yy, yy, &P), add(yy, yy, yy, &P), sub(s, s, p->x), mul(s, s, m, &P), sub(p->y, s, yy);
}

/* Adds q to p. Needs q->z = 1. */
static NOINLINE void add_point(point *p, const point *q) {
    num h, r, hh, t;
    if (is_zero(p->z)) {
        *p = *q;
        return;
    }
    mul(t, p->z, p->z, &P), mul(h, q->x, t, &P), sub(h, h, p->x);
    mul(t, t, p->z, &P), mul(r, q->y, t, &P), sub(r, r, p->y);
    if (is_zero(h) && is_zero(r)) {
        twice(p);
        return;
    }
    mul(p->z, p->z, h, &P), mul(hh, h, h, &P), mul(h, h, hh, &P), mul(hh, hh, p->x, &P);
    mul(p->x, r, r, &P), sub(p->x, p->x, h), sub(p->x, p->x, hh), sub(p->x, p->x, hh);
    sub(hh, hh, p->x), mul(hh, hh, r, &P), mul(h, h, p->y, &P), sub(p->y, hh, h);
}

/* Returns whether `signature` is valid for the digest e under `public_key`. */
static NOINLINE int verify(const num e) {
    num r, s, u, v;
    point g, q, sum = {{0}, {0}, {0}};
    load(r, signature), load(s, signature + 32), load(q.x, public_key), load(q.y, public_key + 32);
    if (is_zero(r) || is_zero(s) || compare(r, N.m) >= 0 || compare(s, N.m) >= 0) return 0;
    mul(s, s, N.r2, &N), invert(s, s, &N), mul(u, e, s, &N), mul(v, r, s, &N);
    mul(g.x, GX, P.r2, &P), mul(g.y, GY, P.r2, &P), mul(g.z, ONE, P.r2, &P);
    mul(q.x, q.x, P.r2, &P), mul(q.y, q.y, P.r2, &P), memcpy(q.z, g.z, 32);
    for (int bit = 256; bit--;) {
        twice(&sum);
        if (u[bit / 32] >> bit % 32 & 1) add_point(&sum, &g);
        if (v[bit / 32] >> bit % 32 & 1) add_point(&sum, &q);
    }
    if (is_zero(sum.z)) return 0;
    invert(s, sum.z, &P), mul(s, s, s, &P), mul(s, s, sum.x, &P), mul(s, s, ONE, &P);
    if (compare(s, N.m) >= 0) minus(s, s, N.m);
    return compare(s, r) == 0;
}

void tables(void) {
    for (field *f = &P; f; f = f == &P ? &N : 0) {
        memcpy(f->r2, ONE, 32);
        for (int i = 0; i < 512; i++) add(f->r2, f->r2, f->r2, f);
    }
}

void boot(void) {
    num e;
    digest(e);
    if (verify(e)) booted = 1;
}
