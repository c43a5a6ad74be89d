#include "field.cuh"

__device__ float chemistry(const float *x) {
  return 0.5f * term<3>(x) + term<4>(x) - term<5>(x);
}
