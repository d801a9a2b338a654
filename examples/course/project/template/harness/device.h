#pragma once

#include <CL/cl.h>
#include <cstddef>

// The first OpenCL device, with the program in src/sum.cl built for it.
struct Device {
    Device();
    cl_mem buffer(size_t floats, const float* values = nullptr) const;
    cl_kernel kernel(const char* name) const;

    cl_context context;
    cl_command_queue queue;
    cl_program program;
};

// Throws unless the status is CL_SUCCESS.
void check(cl_int status);

// The assignment: the sum of the n floats in `values`, which it may overwrite.
float sum(const Device& device, cl_mem values, cl_uint n);
