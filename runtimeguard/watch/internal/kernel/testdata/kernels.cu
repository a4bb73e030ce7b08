// The kernels that the tests read. After a change, compile them again with CUDA 13:
//
//	nvcc -arch=compute_80 -ptx kernels.cu
//	nvcc -arch=compute_80 -fatbin --compress-mode=size -o zstd.fatbin kernels.cu
//	nvcc -arch=compute_80 -fatbin --compress-mode=speed -o lz4.fatbin kernels.cu

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct View { int rows; const float *in; float *unused; float *out; };
__device__ float bias;

extern "C" {

__global__ void scale(float *out, const float *in, float by, int n) {
	int i = INDEX;
	if (i < n) out[i] = in[i] * by;
}

__global__ void chunk(float *all, int offset) {
	int i = offset + INDEX;
	all[i] += sqrtf(i);
}

__global__ void strided(float *out, const float *in, int n) {
	for (int i = INDEX; i < n; i += gridDim.x * blockDim.x) out[i] = in[i];
}

__global__ void column(float *out, int pitch) { out[INDEX * pitch] = 0; }

__global__ void optional(float *out, float *extra, int wanted) {
	out[INDEX] = 1;
	if (wanted) extra[INDEX] = 2;
}

__global__ void scatter(float *cache, const int *position) { cache[*position + threadIdx.x] = 1; }

__global__ void flagged(float *out, const int *flag) {
	if (*flag) out[0] = 1;
}

__global__ void count(unsigned *total) { atomicAdd(total, 1); }

__global__ void poll(volatile int *flag) {
	while (!*flag) {}
}

__global__ void viewed(View v) { v.out[v.rows] = v.in[0]; }

__global__ void biased(float *out) { out[0] = bias; }

__global__ void remember(float **table, float *entry) { table[1] = entry; }

__global__ void total(float *out, const float *in, int n) {
	float sum = 0;
	for (int i = 0; i < n; i++) sum += in[i];
	if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

}
