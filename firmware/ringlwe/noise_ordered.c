#include "poly.h"
#include "sample.h"

void poly_sample(Poly p) {
    sample_gaussian(p, DEGREE);
}
