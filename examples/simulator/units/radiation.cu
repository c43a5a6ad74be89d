#include "field.cuh"

__device__ float radiation(const float *x) {
  return 0.5f * term<15>(x) + term<16>(x) - term<17>(x);
}
