/* What a GPU gives a kernel, on the CPU. Threads run one after the other, and each multiply-add is counted. */
#include <math.h>
#include <string.h>

#define KERNEL void
#define HELPER static inline

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
static unsigned this_sm, flip;
static unsigned long long multiply_adds;

static unsigned sm_id(void) { return this_sm; }
static void atomicAdd(unsigned long long *sum, unsigned long long more) { *sum += more; }

/* A broken SM gets the last bit of a single-precision result wrong. */
static inline float counted_fmaf(float a, float b, float c)
{
    union { float real; unsigned bits; } result = {fmaf(a, b, c)};
    multiply_adds++;
    result.bits ^= flip;
    return result.real;
}

static inline double counted_fma(double a, double b, double c)
{
    multiply_adds += 2;
    return fma(a, b, c);
}

#define fmaf counted_fmaf
#define fma counted_fma

static const float *sum_of_products(const unsigned short *a, const unsigned short *b);

#include "kernels.c"

static float from_half(half_bits bits)
{
    union { unsigned bits; float real; } wide = {(bits & 0x8000u) << 16 | (bits & 0x7FFFu) << 13};
    return wide.real * 0x1p112f;
}

/* One step is multiplied out, which equals the tensor core's sum as long as that is exact. */
static const float *sum_of_products(const half_bits *a, const half_bits *b)
{
    static const half_bits *known;
    static float sum[TILE * TILE];
    if (threadIdx.x % WARP && known == a)
        return sum;
    known = a;
    memset(sum, 0, sizeof sum);
    for (int row = 0; row < TILE; row++)
        for (int k = 0; k < TILE; k++)
            for (int column = 0; column < TILE; column++)
                sum[row * TILE + column] += from_half(a[row * TILE + k]) * from_half(b[k * TILE + column]) * TILE_STEPS;
    multiply_adds += TILE * TILE * TILE * TILE_STEPS / 8; /* Tensor cores are about that much faster. */
    return sum;
}

/* Returns the work done, in single-precision multiply-adds. Every argument is one machine word. */
u64 gpusimLaunch(void (*kernel)(u64, u64, u64, u64, u64, u64, u64, u64), const u64 *words, unsigned blocks,
                 unsigned threads, unsigned sms, int broken_sm)
{
    multiply_adds = 0;
    gridDim.x = blocks;
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        this_sm = blockIdx.x % sms;
        flip = (int)this_sm == broken_sm;
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
            kernel(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]);
    }
    return multiply_adds;
}

/* stubs.c has `dispatch`. A program without Python is told that there is no device. */
#define CUDA_STUB(name)                                                                                      \
    int name(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k)         \
    {                                                                                                        \
        word words[] = {a, b, c, d, e, f, g, h, i, j, k};                                                    \
        if (!dispatch)                                                                                       \
            connect_to_python();                                                                             \
        return dispatch ? dispatch("", #name, words) : 100;                                                  \
    }
