#include "coexist.h"
#include "twice.h"

void rescale_with_same_header(const Tensor *x, const Tensor *y) { CALL(rescale, x, y); }
