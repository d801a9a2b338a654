// Draws random values, or sums a buffer up, bit for bit as `gpugrade_numbers` does on the host.
// It is CUDA, OpenCL C and GLSL at once. The grid's y is the chunk.

#if defined(__CUDACC__)
#define CELL uint4
#define MAKE_CELL make_uint4
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
#define CHUNK blockIdx.y
#define HIGH_PRODUCT __umulhi
#define KERNEL extern "C" __global__ void helper(uint4* cells, const uint* keys, uint* sums, \
    uint is_summing, uint count, uint kept0, uint kept1, uint added0, uint added1)
#elif defined(__OPENCL_VERSION__)
#define CELL uint4
#define MAKE_CELL(a, b, c, d) (uint4)(a, b, c, d)
#define ITEM (uint)get_global_id(0)
#define CHUNK (uint)get_global_id(1)
#define HIGH_PRODUCT mul_hi
#define KERNEL __kernel void helper(__global uint4* cells, __global const uint* keys, \
    __global uint* sums, uint is_summing, uint count, uint kept0, uint kept1, uint added0, uint added1)
#else
#define CELL uvec4
#define MAKE_CELL uvec4
#define ITEM gl_GlobalInvocationID.x
#define CHUNK gl_GlobalInvocationID.y
#define KERNEL void main()
layout(local_size_x = GROUP) in;
layout(binding = 0) buffer Cells { uvec4 cells[]; };
layout(binding = 1) buffer Keys { uint keys[]; };
layout(binding = 2) buffer Sums { uint sums[]; };
layout(push_constant) uniform Scalars { uint is_summing, count, kept0, kept1, added0, added1; };
uint HIGH_PRODUCT(uint a, uint b) { uint high, low; umulExtended(a, b, high, low); return high; }
#endif

#define ADD_PRODUCT(x, y) { uint a = x, b = y; low += a * b; high += HIGH_PRODUCT(a, b) + (low < a * b ? 1u : 0u); }
#define MIX(a, b, d, turn) a += b; d ^= a; d = (d << turn) | (d >> (32 - turn));
#define QUARTER(a, b, c, d) MIX(a, b, d, 16) MIX(c, d, b, 12) MIX(a, b, d, 8) MIX(c, d, b, 7)
#define KEY(index) keys[CHUNK * 8u + index]
#define SHAPE(word, kept, added) ((count != 0u ? HIGH_PRODUCT(word, count) : (word) & kept) + added)
#define STORE(index, a, b, c, d) cells[first + ITEM * 4u + index] = MAKE_CELL( \
    SHAPE(a, kept0, added0), SHAPE(b, kept1, added1), SHAPE(c, kept0, added0), SHAPE(d, kept1, added1));

KERNEL
{
    uint first = CHUNK * CHUNK_CELLS;
    if (is_summing != 0u) {
        uint low = 0u, high = 0u;
        for (uint row = 0u; row < CHUNK_CELLS / COLUMNS; ++row) {
            CELL cell = cells[first + row * COLUMNS + ITEM];
            ADD_PRODUCT(cell.x + keys[4u * row], cell.y + keys[4u * row + 1u])
            ADD_PRODUCT(cell.z + keys[4u * row + 2u], cell.w + keys[4u * row + 3u])
        }
        sums[2u * (CHUNK * COLUMNS + ITEM)] = low;
        sums[2u * (CHUNK * COLUMNS + ITEM) + 1u] = high;
        return;
    }

    // One block of ChaCha8, with no nonce.
    const uint c0 = 0x61707865u, c1 = 0x3320646eu, c2 = 0x79622d32u, c3 = 0x6b206574u;
    uint x0 = c0, x1 = c1, x2 = c2, x3 = c3;
    uint x4 = KEY(0u), x5 = KEY(1u), x6 = KEY(2u), x7 = KEY(3u);
    uint x8 = KEY(4u), x9 = KEY(5u), x10 = KEY(6u), x11 = KEY(7u);
    uint x12 = ITEM, x13 = 0u, x14 = 0u, x15 = 0u;
    for (int rounds = 0; rounds < 8; rounds += 2) {
        QUARTER(x0, x4, x8, x12) QUARTER(x1, x5, x9, x13) QUARTER(x2, x6, x10, x14) QUARTER(x3, x7, x11, x15)
        QUARTER(x0, x5, x10, x15) QUARTER(x1, x6, x11, x12) QUARTER(x2, x7, x8, x13) QUARTER(x3, x4, x9, x14)
    }
    STORE(0u, x0 + c0, x1 + c1, x2 + c2, x3 + c3)
    STORE(1u, x4 + KEY(0u), x5 + KEY(1u), x6 + KEY(2u), x7 + KEY(3u))
    STORE(2u, x8 + KEY(4u), x9 + KEY(5u), x10 + KEY(6u), x11 + KEY(7u))
    STORE(3u, x12 + ITEM, x13, x14, x15)
}
