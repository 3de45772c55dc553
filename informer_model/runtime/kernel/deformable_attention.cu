// Multi-scale deformable self-attention. network/deformable.py has the reference and the tensor shapes.
//
// A thread produces LANES adjacent channels of one head of one token. It fetches each bilinear corner with one
// load of up to 16 bytes, and neighbouring threads fetch the rest of that row. Softmax, positions and sums are FP32.
//
// source.py defines HALF, BATCH, HEADS, DEPTH, POINTS, LANES and each level's HEIGHT_n and WIDTH_n.
// It includes nothing, so NVRTC needs no header files. A host build passes -include math.h.

#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#define INLINE static inline
#define UNROLL
#endif

#if !HALF
typedef float Scalar;
INLINE float widen(Scalar x) { return x; }
INLINE Scalar narrow(float x) { return x; }
#elif defined(__CUDACC__)
typedef unsigned short Scalar;
INLINE float widen(Scalar x) { float y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
INLINE Scalar narrow(float x) { Scalar y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
#else
typedef _Float16 Scalar;
INLINE float widen(Scalar x) { return x; }
INLINE Scalar narrow(float x) { return (Scalar)x; }
#endif

constexpr int LEVELS = 3;
constexpr int START_1 = HEIGHT_0 * WIDTH_0;
constexpr int START_2 = START_1 + HEIGHT_1 * WIDTH_1;
constexpr int TOKENS = START_2 + HEIGHT_2 * WIDTH_2;
constexpr int SLICES = DEPTH / LANES;   // threads for one head
constexpr int ROW = HEADS * SLICES;     // threads for one token
constexpr int THREADS = BATCH * TOKENS * ROW;

struct alignas(sizeof(Scalar) * LANES) Channels { Scalar lane[LANES]; };
struct alignas(sizeof(Scalar) * 2) Offset { Scalar x, y; };

INLINE int start_of(int level) { return level == 0 ? 0 : level == 1 ? START_1 : START_2; }
INLINE int height_of(int level) { return level == 0 ? HEIGHT_0 : level == 1 ? HEIGHT_1 : HEIGHT_2; }
INLINE int width_of(int level) { return level == 0 ? WIDTH_0 : level == 1 ? WIDTH_1 : WIDTH_2; }
INLINE int inside(int index, int length) { return index < 0 ? 0 : index < length ? index : length - 1; }

INLINE void attend(int thread, const Channels* __restrict__ value, const Offset* __restrict__ offsets,
                   const Scalar* __restrict__ logits, Channels* __restrict__ output) {
  const int token = thread / ROW % TOKENS;
  const int own_level = (token >= START_1) + (token >= START_2);
  const int cell = token - start_of(own_level);
  const float centre_x = (cell % width_of(own_level) + 0.5f) / width_of(own_level);
  const float centre_y = (cell / width_of(own_level) + 0.5f) / height_of(own_level);
  value += thread / (TOKENS * ROW) * (TOKENS * ROW) + thread % ROW;
  offsets += thread / SLICES * (LEVELS * POINTS);
  logits += thread / SLICES * (LEVELS * POINTS);

  float peak = widen(logits[0]);
  UNROLL for (int i = 1; i < LEVELS * POINTS; ++i) peak = fmaxf(peak, widen(logits[i]));

  float sum[LANES] = {};
  float total_weight = 0.0f;
  UNROLL for (int level = 0; level < LEVELS; ++level) {
    const int height = height_of(level), width = width_of(level);
    UNROLL for (int point = 0; point < POINTS; ++point) {
      const float weight = expf(widen(logits[level * POINTS + point]) - peak);
      total_weight += weight;
      const Offset offset = offsets[level * POINTS + point];
      // Clamped, not branched on, so that the loads overlap. NaN becomes -1, where every corner counts for nothing.
      const float x = fminf(fmaxf(centre_x * width - 0.5f + widen(offset.x), -1.0f), width);
      const float y = fminf(fmaxf(centre_y * height - 0.5f + widen(offset.y), -1.0f), height);
      const int left = (int)floorf(x), top = (int)floorf(y);
      const float rightward = x - left, downward = y - top;
      UNROLL for (int corner = 0; corner < 4; ++corner) {
        const int column = inside(left + corner % 2, width), row = inside(top + corner / 2, height);
        const float across = column != left + corner % 2 ? 0.0f : corner % 2 ? rightward : 1.0f - rightward;
        const float down = row != top + corner / 2 ? 0.0f : corner / 2 ? downward : 1.0f - downward;
        const float share = weight * across * down;
        const Channels tap = value[(start_of(level) + row * width + column) * ROW];
        UNROLL for (int lane = 0; lane < LANES; ++lane) sum[lane] += share * widen(tap.lane[lane]);
      }
    }
  }

  const float scale = 1.0f / total_weight;
  Channels result;
  UNROLL for (int lane = 0; lane < LANES; ++lane) result.lane[lane] = narrow(sum[lane] * scale);
  output[thread] = result;
}

#ifdef __CUDACC__
extern "C" __global__ void deformable_attention(const Channels* __restrict__ value, const Offset* __restrict__ offsets,
                                                const Scalar* __restrict__ logits, Channels* __restrict__ output) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread < THREADS) attend(thread, value, offsets, logits, output);
}
#else
// For the tests, which have no GPU.
extern "C" void deformable_attention(const Channels* value, const Offset* offsets, const Scalar* logits,
                                     Channels* output) {
  for (int thread = 0; thread < THREADS; ++thread) attend(thread, value, offsets, logits, output);
}
#endif
