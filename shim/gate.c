/* The library that LD_PRELOAD names. It is empty on purpose.
 *
 * Children inherit LD_PRELOAD, and musl's loader ends a program whose preload needs glibc. So this
 * one needs nothing, and names the real library as its auxiliary filter (DT_AUXILIARY): glibc loads
 * that just ahead of it, and musl ignores the tag. */
typedef int gate; /* C allows no empty file */
