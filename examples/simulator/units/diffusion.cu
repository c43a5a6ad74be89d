#include "field.cuh"

__device__ float diffusion(const float *x) {
  return 0.5f * term<4>(x) - term<5>(x);
}
