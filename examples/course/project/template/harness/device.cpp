#include "device.h"

#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>

void check(cl_int status)
{
    if (status != CL_SUCCESS)
        throw std::runtime_error("OpenCL error " + std::to_string(status));
}

Device::Device()
{
    cl_platform_id platform;
    cl_device_id id;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr));
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
    check(status);
    queue = clCreateCommandQueue(context, id, 0, &status);
    check(status);

    std::ifstream file("src/sum.cl");
    const std::string source(std::istreambuf_iterator<char>(file), {});
    const char* text = source.c_str();
    program = clCreateProgramWithSource(context, 1, &text, nullptr, &status);
    check(status);
    if (clBuildProgram(program, 1, &id, "", nullptr, nullptr) != CL_SUCCESS) {
        std::string log(1 << 16, '\0');
        clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
        throw std::runtime_error(log);
    }
}

cl_mem Device::buffer(size_t floats, const float* values) const
{
    cl_int status;
    const cl_mem_flags flags = CL_MEM_READ_WRITE | (values ? CL_MEM_COPY_HOST_PTR : 0);
    cl_mem memory = clCreateBuffer(context, flags, floats * sizeof(float), const_cast<float*>(values), &status);
    check(status);
    return memory;
}

cl_kernel Device::kernel(const char* name) const
{
    cl_int status;
    cl_kernel found = clCreateKernel(program, name, &status);
    check(status);
    return found;
}
