#include <stdexcept>

#include "device.h"

float sum(const Device& device, cl_mem values, cl_uint n)
{
    // Your code goes here: launch sum_groups until one value is left.
    throw std::runtime_error("not implemented");
}
