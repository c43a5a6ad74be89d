#include "field.cuh"

__device__ float radiation(const float *x) {
  return 0.5f * term<10>(x) - term<11>(x);
}
