#include "field.cuh"

__device__ float viscosity(const float *x) {
  return 0.5f * term<14>(x) - term<15>(x);
}
