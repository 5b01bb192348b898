/* The diagnostics' kernels. `make ptx` compiles them into ptx.py, which is what nodes run.
 *
 * They are plain C apart from the first part, so that a host compiler can check them too. answers.py has the same
 * constants, and works out the right answers by itself.
 */
#define TILE 16        /* The side of a tensor core's matrix. */
#define TILES 8
#define TILE_STEPS 256
#define SEEDS 64
#define CHAIN_STEPS 128
#define SM_SLOTS 1024  /* An SM's id may be higher than their number. */
#define WARP 32

typedef unsigned long long u64;
typedef unsigned short half_bits;

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define HELPER static __device__ __forceinline__
#define MAX_WARPS 4

HELPER unsigned sm_id(void)
{
    unsigned id;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
    return id;
}

/* A warp adds up a * b, TILE_STEPS times, on its tensor cores. */
HELPER const float *sum_of_products(const half_bits *a, const half_bits *b)
{
    __shared__ __align__(32) float sums[MAX_WARPS][TILE * TILE];
    float *result = sums[threadIdx.x / WARP], sum[8] = {0};
    int left[8], right[8];
    __hmma_m16n16k16_ld_a(left, (const int *)a, TILE, 0);
    __hmma_m16n16k16_ld_b(right, (const int *)b, TILE, 0);
#pragma unroll 4
    for (int step = 0; step < TILE_STEPS; step++)
        __hmma_m16n16k16_mma_f32f32(sum, left, right, sum, 0, 0);
    __syncwarp();
    __hmma_m16n16k16_st_c_f32(result, sum, TILE, 0);
    __syncwarp();
    return result;
}
#endif

HELPER u64 thread_id(void) { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
HELPER u64 thread_count(void) { return (u64)gridDim.x * blockDim.x; }

/* The bits of `noise` differ from word to word, so that two addresses which reach one cell are found. */
HELPER u64 pattern(u64 position, u64 noise, u64 bits)
{
    u64 mixed = (position + 1) * 0x9E3779B97F4A7C15ull;
    return ((mixed ^ mixed >> 32) & noise) ^ bits;
}

KERNEL fill(u64 *words, u64 count, u64 first, u64 noise, u64 bits)
{
    for (u64 at = thread_id(); at < count; at += thread_count())
        words[at] = pattern(first + at, noise, bits);
}

/* Adds the number of wrong words to `wrong`. */
KERNEL verify(const u64 *words, u64 count, u64 first, u64 noise, u64 bits, u64 *wrong)
{
    u64 found = 0;
    for (u64 at = thread_id(); at < count; at += thread_count())
        found += words[at] != pattern(first + at, noise, bits);
    if (found)
        atomicAdd(wrong, found);
}

/* `tally` has two words for each SM: whether it ran, and its wrong answers. */
HELPER void report(u64 *tally, u64 wrong)
{
    u64 *slot = tally + 2 * (sm_id() % SM_SLOTS);
    slot[0] = 1;
    if (wrong)
        atomicAdd(slot + 1, wrong);
}

/* x * x - 1.9375 is chaotic, so a wrong bit grows until the chain's end. Four chains keep the pipeline full.
 * `table` has the seeds, and then the end of each one's chain. */
#define CHAINS(name, real, multiply_add)                                                      \
    KERNEL name(const real *table, u64 repeats, u64 *tally)                                   \
    {                                                                                         \
        u64 wrong = 0;                                                                        \
        for (u64 repeat = 0; repeat < repeats; repeat++) {                                    \
            const real *seed = table + (threadIdx.x + repeat) % (SEEDS / 4) * 4;              \
            const real *end = seed + SEEDS, shift = -1.9375;                                  \
            real a = seed[0], b = seed[1], c = seed[2], d = seed[3];                          \
            _Pragma("unroll 16") for (int step = 0; step < CHAIN_STEPS; step++) {             \
                a = multiply_add(a, a, shift);                                                \
                b = multiply_add(b, b, shift);                                                \
                c = multiply_add(c, c, shift);                                                \
                d = multiply_add(d, d, shift);                                                \
            }                                                                                 \
            wrong += (a != end[0]) | (b != end[1]) | (c != end[2]) | (d != end[3]);           \
        }                                                                                     \
        report(tally, wrong);                                                                 \
    }

CHAINS(fp32, float, fmaf)
CHAINS(fp64, double, fma)

/* `table` has the matrices, and then the sum for each one and its successor. Small whole numbers keep it exact. */
KERNEL tensor(const half_bits *table, u64 repeats, u64 *tally)
{
    const int size = TILE * TILE;
    const float *answers = (const float *)(table + TILES * size);
    u64 wrong = 0;
    for (u64 repeat = 0; repeat < repeats; repeat++) {
        unsigned tile = (thread_id() / WARP + repeat) % TILES;
        const float *sum = sum_of_products(table + tile * size, table + (tile + 1) % TILES * size);
        for (int at = threadIdx.x % WARP; at < size; at += WARP)
            wrong += sum[at] != answers[tile * size + at];
    }
    report(tally, wrong);
}
