// Runs the student's sum on two sizes, and prints its time and its error.

#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include "device.h"

void evaluate(const Device& device, cl_uint n)
{
    std::mt19937 random(std::random_device{}());
    std::uniform_real_distribution<float> between(0.5f, 2.0f);
    std::vector<float> values(n);
    for (float& value : values)
        value = between(random);
    const double expected = std::accumulate(values.begin(), values.end(), 0.0);

    std::cout << "Summing " << n << " values" << std::endl;
    cl_mem on_device = device.buffer(n, values.data());
    const auto started = std::chrono::steady_clock::now();
    const float actual = sum(device, on_device, n);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - started;
    std::cout << "seconds: " << time.count() << std::endl;
    std::cout << "relative error: " << std::abs(actual - expected) / expected << std::endl;
    check(clReleaseMemObject(on_device));
}

int main()
{
    try {
        const Device device;
        for (const cl_uint n : {1000u, 1u << 20})
            evaluate(device, n);
    } catch (const std::exception& error) {
        std::cerr << "Error: " << error.what() << std::endl;
        return 1;
    }
    std::cout << "All sizes were run" << std::endl;
}
