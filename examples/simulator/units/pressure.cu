#include "field.cuh"

__device__ float pressure(const float *x) {
  return 0.5f * term<12>(x) + term<13>(x) - term<14>(x);
}
