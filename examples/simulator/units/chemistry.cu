#include "field.cuh"

__device__ float chemistry(const float *x) {
  return 0.5f * term<2>(x) - term<3>(x);
}
