cmake_minimum_required(VERSION 3.16)
project(sum CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(OpenCL REQUIRED)

add_executable(sum harness/main.cpp harness/device.cpp src/sum.cpp)
target_compile_definitions(sum PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(sum PRIVATE harness)
target_link_libraries(sum PRIVATE OpenCL::OpenCL)
