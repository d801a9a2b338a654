// Times NVIDIA's libraries and our CUDA kernels with nothing of gpugrade in between.
// Each line is a name and two rates: after overwriting the cache, and back to back.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_histogram.cuh>
#include <cublas_v2.h>
#include <functional>
#include <vector>

namespace transposing {
#include "../library/references/transpose.cu"
}
namespace multiplying {
#include "../library/references/matmul.cu"
}
namespace counting {
#include "../library/references/histogram.cu"
}
#include "../examples/course/matrices/solutions/cuda/matmul_local.cu"
#include "../examples/course/matrices/solutions/cuda/transpose_local.cu"

constexpr unsigned WORDS = 1 << 27;
constexpr size_t FLUSH_BYTES = 256 << 20;

void check(int status)
{
    if (status != 0) {
        fprintf(stderr, "CUDA or cuBLAS error %d\n", status);
        exit(1);
    }
}

template <class T> T* allocate(size_t count)
{
    T* memory;
    check(cudaMalloc(&memory, count * sizeof(T)));
    return memory;
}

// The power that a chip draws, and so its clock, depends on the data.
__global__ void randomize(unsigned* words, unsigned mask, unsigned set)
{
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned bits = i * 0x9e3779b9u;
    for (int round = 0; round < 3; ++round)
        bits = (bits ^ bits >> 15) * 0x85ebca6bu;
    words[i] = ((bits ^ bits >> 16) & mask) | set;
}

__global__ void read_all(const int4* data, int* sink)
{
    int folded = 0;
#pragma unroll 4
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < WORDS / 4; i += gridDim.x * blockDim.x) {
        const int4 four = data[i];
        folded |= four.x | four.y | four.z | four.w;
    }
    if (folded < 0)
        *sink = folded;
}

void report(const char* name, double work, const std::function<void()>& launch)
{
    static char* const flush = allocate<char>(FLUSH_BYTES);
    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    printf("%s", name);
    for (const bool is_cold : {true, false}) {
        std::vector<float> times(31);
        for (float& time : times) {
            is_cold ? check(cudaMemsetAsync(flush, 0, FLUSH_BYTES)) : launch();
            check(cudaEventRecord(start));
            launch();
            check(cudaEventRecord(end));
            check(cudaDeviceSynchronize());
            check(cudaGetLastError());
            check(cudaEventElapsedTime(&time, start, end));
        }
        std::sort(times.begin(), times.end());
        printf(" %.1f", work / times[times.size() / 2] / 1e6);
    }
    printf("\n");
}

int main()
{
    float *in = allocate<float>(WORDS), *out = allocate<float>(WORDS);
    const float one = 1, zero = 0;
    cublasHandle_t blas;
    check(cublasCreate(&blas));
    randomize<<<WORDS / 256, 256>>>((unsigned*)in, 0x80ffffff, 0x3f000000);

    unsigned w = 16384, h = 8192;
    const double moved = 8.0 * WORDS;
    report("copy", moved, [&] { check(cudaMemcpyAsync(out, in, 4ull * WORDS, cudaMemcpyDeviceToDevice)); });
    report("Sgeam", moved, [&] {
        check(cublasSgeam(blas, CUBLAS_OP_T, CUBLAS_OP_N, h, w, &one, in, w, &zero, out, h, out, h));
    });
    report("transpose", moved, [&] { transposing::transpose<<<dim3(h / 64, w / 64), 512>>>(in, out, w, h); });
    report("transpose_local", moved, [&] { transpose_local<<<dim3(w / 16, h / 16), dim3(16, 16)>>>(in, out, w, h); });

    w = 4096, h = 2048;
    const unsigned k = 1024;
    const float *a = in, *b = in + h * k;
    const double operations = 2.0 * w * h * k;
    report("Sgemm", operations, [&] {
        check(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, w, h, k, &one, b, w, a, k, &zero, out, w));
    });
    report("matmul", operations, [&] { multiplying::matmul<<<dim3(w / 256, h / 128), 256>>>(a, b, out, w, h, k); });
    report("matmul_local", operations, [&] { matmul_local<<<dim3(w / 16, h / 16), dim3(16, 16)>>>(a, b, out, w, h, k); });

    int *data = (int*)in, *hist = (int*)out;
    randomize<<<WORDS / 256, 256>>>((unsigned*)data, 0xff, 0);
    size_t bytes = 0;
    auto cub = [&](void* scratch) {
        check(cub::DeviceHistogram::HistogramEven(scratch, bytes, data, hist, 257, 0, 256, int(WORDS)));
    };
    cub(nullptr);
    char* scratch = allocate<char>(bytes);
    const double read = 4.0 * WORDS;
    report("read", read, [&] { read_all<<<2048, 512>>>((const int4*)data, hist); });
    report("CUB", read, [&] { cub(scratch); });
    report("histogram", read, [&] { counting::histogram<<<WORDS / 512 / 512, 512>>>(data, hist, WORDS, 256); });
}
