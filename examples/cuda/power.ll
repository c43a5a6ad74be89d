; A Numba-sized kernel in NVVM IR, which calls into libdevice.
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
declare double @__nv_pow(double, double)
define void @raise_all(double* %y) {
  %x = load double, double* %y
  %r = call double @__nv_pow(double %x, double 2.5)
  store double %r, double* %y
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (double*)* @raise_all, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
