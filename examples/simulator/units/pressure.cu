#include "field.cuh"

__device__ float pressure(const float *x) {
  return 0.5f * term<8>(x) - term<9>(x);
}
