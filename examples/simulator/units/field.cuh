// Random fields, as expression trees that are differentiated at compile time.
#pragma once
#define DEV static __device__ __forceinline__
template <int I> struct Var { DEV float at(const float *x) { return x[I]; } };
template <int C> struct Num { DEV float at(const float *) { return C * 0.125f; } };
template <class A, class B> struct Add { DEV float at(const float *x) { return A::at(x) + B::at(x); } };
template <class A, class B> struct Mul { DEV float at(const float *x) { return A::at(x) * B::at(x); } };
template <class A> struct Exp { DEV float at(const float *x) { return expf(A::at(x)); } };
template <class E, int V> struct D;
template <int I, int V> struct D<Var<I>, V> { using T = Num<I == V ? 8 : 0>; };
template <int C, int V> struct D<Num<C>, V> { using T = Num<0>; };
template <class A, class B, int V> struct D<Add<A, B>, V> { using T = Add<typename D<A, V>::T, typename D<B, V>::T>; };
template <class A, class B, int V> struct D<Mul<A, B>, V> { using T = Add<Mul<typename D<A, V>::T, B>, Mul<A, typename D<B, V>::T>>; };
template <class A, int V> struct D<Exp<A>, V> { using T = Mul<Exp<A>, typename D<A, V>::T>; };
constexpr __host__ __device__ unsigned mix(unsigned s) { return (s * 1664525u + 1013904223u) ^ (s >> 7); }
template <int N, unsigned S> struct Tree {
  using A = typename Tree<N - 1, mix(S)>::T;
  using B = typename Tree<N - 1, mix(S + 77)>::T;
  using T = Add<Mul<A, Num<S % 5 + 1>>, Mul<Exp<Mul<Var<S % 8>, Num<-int(S % 7) - 1>>>, B>>;
};
template <unsigned S> struct Tree<0, S> { using T = Var<(S >> 3) % 8>; };

template <int K> __device__ __noinline__ float term(const float *state) {
  float x[8], acc[8][8] = {};
#pragma unroll
  for (int j = 0; j < 8; j++) x[j] = state[j];
  using F = typename Tree<5, mix(K + 1)>::T;
  float g = F::at(x) + D<F, K % 8>::T::at(x) + D<F, (K + 3) % 8>::T::at(x);
#pragma unroll
  for (int k = 0; k < 28; k++) {
#pragma unroll
    for (int i = 0; i < 64; i++) acc[i / 8][i % 8] += x[i / 8] * x[(i + k) % 8];
    x[k % 8] = 1.0f / (1.5f + fabsf(acc[k % 8][(k + K) % 8] + g));
  }
#pragma unroll
  for (int i = 0; i < 64; i++) g += acc[i / 8][i % 8];
  return tanhf(g * 0.001f);
}
