#include <utility>

#include "device.h"

float sum(const Device& device, cl_mem values, cl_uint n)
{
    const size_t group = 256;
    cl_kernel kernel = device.kernel("sum_groups");
    cl_mem spare = device.buffer((n + group - 1) / group);
    cl_mem sums = spare;
    while (n > 1) {
        const size_t groups = (n + group - 1) / group, items = groups * group;
        check(clSetKernelArg(kernel, 0, sizeof values, &values));
        check(clSetKernelArg(kernel, 1, sizeof sums, &sums));
        check(clSetKernelArg(kernel, 2, sizeof n, &n));
        check(clEnqueueNDRangeKernel(device.queue, kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr));
        std::swap(values, sums);
        n = groups;
    }

    float total;
    check(clEnqueueReadBuffer(device.queue, values, CL_TRUE, 0, sizeof total, &total, 0, nullptr, nullptr));
    check(clReleaseMemObject(spare));
    check(clReleaseKernel(kernel));
    return total;
}
