# A grading image for NVIDIA GPUs. The base brings the CUDA toolkit, and the host's NVIDIA Container
# Toolkit adds the driver to each container.
ARG BASE=nvidia/cuda:12.9.1-devel-ubuntu24.04
FROM ${BASE}
COPY docker/install-missing docker/cuda.packages /usr/local/share/gpugrade/
RUN xargs /usr/local/share/gpugrade/install-missing </usr/local/share/gpugrade/cuda.packages \
 && mkdir -p /etc/OpenCL/vendors \
 && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd
