// What kernels take from the host's standard headers, which NVRTC can't read.
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef signed short int16_t;
typedef unsigned short uint16_t;
typedef signed int int32_t;
typedef unsigned int uint32_t;
typedef signed long long int64_t;
typedef unsigned long long uint64_t;
typedef uint64_t uintptr_t;
namespace std {
using ::int8_t, ::uint8_t, ::int16_t, ::uint16_t, ::int32_t, ::uint32_t, ::int64_t, ::uint64_t;
using ::uintptr_t, ::size_t, ::ptrdiff_t;
using ::ceilf, ::cos, ::expf, ::fabsf, ::floorf, ::fmax, ::fmaxf, ::fmin, ::fminf, ::isfinite;
using ::isinf, ::isnan, ::logf, ::memcpy, ::memset, ::printf, ::round, ::sin, ::sqrtf, ::tanh;
using ::abs, ::ceil, ::exp, ::fabs, ::floor, ::fma, ::fmaf, ::log, ::max, ::min, ::pow, ::sqrt;
}
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffff
#define UINT32_MAX UINT_MAX
#define INT32_MAX INT_MAX
#define UINT64_MAX 0xffffffffffffffffULL
#define FLT_MAX 3.40282346638528859811704183484516925e+38F
#define FLT_MIN 1.17549435082228750796873653722224568e-38F
#define FLT_EPSILON 1.19209289550781250000000000000000000e-7F
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846
