#include "coexist.h"
#include "four_times.h"

void rescale_with_other_formula(const Tensor *x, const Tensor *y) { CALL(rescale, x, y); }
