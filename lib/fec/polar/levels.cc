// `quantize` on each word would cost more than decoding it, as its steps wait for each other. Here
// one word is measured while the one before it is scaled. Only words with many erasures or outliers
// go to `quantize`.
#include "fec/polar/levels.h"

#include "aligned.h"
#include "fec/quantize.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fec/polar/levels.cc"
#include <hwy/foreach_target.h>

#include "fec/quantize-inl.h"

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::fec::HWY_NAMESPACE
{

/// Bytes are scaled only above this multiple of the wanted mean. That leaves the sums room enough,
/// and spares most input a copy.
constexpr float byte_tolerance = 1.5F;

/// Words are read in runs of values: of this many if they are shorter than the widest vector.
constexpr size_t short_run = 8;

/// A large batch is bound by the latency of memory, and the processor's own prefetching starts anew
/// in each page. So each word of `length` values fetches as many from two pages on, which start
/// here.
template <class T>
HWY_INLINE const T* ahead_of(std::span<const T> soft, size_t length)
{
    return &soft[std::min(8192 / sizeof(T), soft.size() - length)];
}

/// Rounding depends on the order of a sum, so every target adds halves to halves.
template <class D>
HWY_INLINE float fold(D d, hn::Vec<D> sums)
{
    if constexpr (hn::MaxLanes(D()) == 1) {
        return hn::GetLane(sums);
    } else {
        const hn::Half<decltype(d)> half;
        return fold(half, hn::LowerHalf(half, sums) + hn::UpperHalf(half, sums));
    }
}

template <size_t Run>
HWY_INLINE float total_magnitude(const float* word, size_t length)
{
    const hn::CappedTag<float, Run> d;
    constexpr size_t lanes = hn::MaxLanes(decltype(d)()), vectors = Run / lanes;
    hn::Vec<decltype(d)> sums[vectors];
    std::fill_n(sums, vectors, hn::Zero(d));
    for (size_t first = 0; first < length; first += Run) {
#pragma GCC unroll 16
        for (size_t i = 0; i < vectors; ++i)
            sums[i] += hn::Abs(hn::LoadU(d, word + first + i * lanes));
    }
#pragma GCC unroll 4
    for (size_t half = vectors / 2; half > 0; half /= 2)
#pragma GCC unroll 8
        for (size_t i = 0; i < half; ++i)
            sums[i] += sums[i + half];
    return fold(d, sums[0]);
}

/// Of the first `length` values. A short word spills into the next, which is written later.
template <size_t Run>
HWY_INLINE void scale_word(std::span<const float> soft, size_t length, float gain, int8_t* out)
{
    const hn::ScalableTag<float> d;
    const hn::ScalableTag<int8_t> d8;
    const float *word = soft.data(), *ahead = ahead_of(soft, length);
    float padded[sizeof(byte_vector)];
    if (Run == short_run && soft.size() < std::size(padded)) {
        std::fill(std::ranges::copy(soft, padded).out, std::end(padded), 0);
        word = padded;
    }
    for (size_t i = 0; i < length; i += sizeof(byte_vector)) {
        const auto bytes = nearest_bytes([&](size_t quarter) {
            const size_t at = i + quarter * hn::Lanes(d);
            if (Run != short_run && quarter * sizeof(float_vector) % vector_bytes == 0)
                hwy::Prefetch(ahead + at);
            return hn::LoadU(d, word + at) * hn::Set(d, gain);
        });
        hn::StoreU(hn::Max(bytes, hn::Set(d8, -INT8_MAX)), d8, out + i);
    }
}

template <size_t Run>
HWY_INLINE size_t count_equal(const int8_t* word, size_t length, int8_t value)
{
    const hn::CappedTag<int8_t, Run> d;
    size_t count = 0;
    for (size_t i = 0; i < length; i += hn::Lanes(d))
        count += hn::CountTrue(d, hn::Eq(hn::LoadU(d, word + i), hn::Set(d, value)));
    return count;
}

template <size_t Run>
void level_floats_by(std::span<const float> soft, size_t length, float mean, int8_t* out,
                     std::span<size_t> known)
{
    float total = total_magnitude<Run>(soft.data(), length);
    for (size_t word = 0, first = 0; word < known.size(); ++word, first += length) {
        const float gain = mean * float(length) / total;
        if (word + 1 < known.size())
            total = total_magnitude<Run>(&soft[first + length], length);
        if (std::isnormal(gain))
            scale_word<Run>(soft.subspan(first), length, gain, out + first);
        else
            std::fill_n(out + first, length, 0);
    }
    // Many zeros tell of erasures, or of a few huge or non-finite values, which spoil the mean.
    for (size_t word = 0, first = 0; word < known.size(); ++word, first += length) {
        size_t zeros = count_equal<Run>(out + first, length, 0);
        if (8 * zeros > length) {
            quantize(soft.subspan(first, length), mean, INT8_MAX, {out + first, length});
            zeros = count_equal<Run>(out + first, length, 0);
        }
        known[word] = length - zeros;
    }
}

const int8_t* level_floats(std::span<const float> soft, size_t length, float mean, int8_t* scratch,
                           std::span<size_t> known)
{
    const auto level =
        length < vector_bytes ? level_floats_by<short_run> : level_floats_by<vector_bytes>;
    level(soft, length, mean, scratch, known);
    return scratch;
}

/// Whether the mean magnitude of the first `length` values exceeds `limit`, even without those at
/// full scale, which may mark known bits. It does if there are no others.
template <size_t Run>
HWY_INLINE bool too_large(std::span<const int8_t> soft, size_t length, float limit, size_t& known)
{
    const hn::CappedTag<int8_t, Run> d;
    const hn::Repartition<uint64_t, decltype(d)> totals;
    const hn::RebindToUnsigned<decltype(d)> du;
    const int8_t* const ahead = ahead_of(soft, length);
    auto sums = hn::Zero(totals), counts = sums;
    // A byte counts up to 255 vectors.
    constexpr size_t stretch = 128 * hn::MaxLanes(decltype(d)());
    for (size_t first = 0; first < length;) {
        auto nonzero = hn::Zero(du);
        for (const size_t end = std::min(length, first + stretch); first < end; first += Run) {
            hwy::Prefetch(ahead + first);
#pragma GCC unroll 4
            for (size_t i = 0; i < Run; i += hn::Lanes(d)) {
                const auto sizes = hn::BitCast(du, hn::Abs(hn::LoadU(d, &soft[first + i])));
                sums += hn::SumsOf8(sizes);
                nonzero += hn::Min(sizes, hn::Set(du, 1));
            }
        }
        counts += hn::SumsOf8(nonzero);
    }
    const uint64_t both = hn::GetLane(hn::SumOfLanes(totals, sums + hn::ShiftLeft<32>(counts)));
    const auto total = static_cast<int>(both & UINT32_MAX), count = static_cast<int>(both >> 32);
    known = count;
    if (total <= limit * float(count)) [[likely]]
        return false;
    int certain = 0;
    for (const int8_t end : {INT8_MIN, -INT8_MAX, INT8_MAX})
        certain += count_equal<Run>(soft.data(), length, end);
    return total - INT8_MAX * certain >= limit * float(count - certain);
}

template <size_t Run>
const int8_t* level_bytes_by(std::span<const int8_t> soft, size_t length, float mean,
                             int8_t* scratch, std::span<size_t> known)
{
    size_t copied = 0;
    for (size_t word = 0, first = 0; word < known.size(); ++word, first += length)
        if (too_large<Run>(soft.subspan(first), length, byte_tolerance * mean, known[word])) {
            std::copy(&soft[copied], &soft[first], scratch + copied);
            quantize(soft.subspan(first, length), mean, INT8_MAX, {scratch + first, length});
            copied = first + length;
        }
    // A search would read beyond the last of some short words.
    if (copied == 0 && Run != short_run)
        return soft.data();
    std::copy(soft.data() + copied, soft.data() + known.size() * length, scratch + copied);
    return scratch;
}

const int8_t* level_bytes(std::span<const int8_t> soft, size_t length, float mean, int8_t* scratch,
                          std::span<size_t> known)
{
    const auto level =
        length < vector_bytes ? level_bytes_by<short_run> : level_bytes_by<vector_bytes>;
    return level(soft, length, mean, scratch, known);
}

} // namespace gr::blindrx::fec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::fec
{

HWY_EXPORT(level_floats);
HWY_EXPORT(level_bytes);

const int8_t* level_words(std::span<const float> soft, size_t length, float mean, int8_t* scratch,
                          std::span<size_t> known)
{
    return HWY_DYNAMIC_DISPATCH(level_floats)(soft, length, mean, scratch, known);
}

const int8_t* level_words(std::span<const int8_t> soft, size_t length, float mean, int8_t* scratch,
                          std::span<size_t> known)
{
    return HWY_DYNAMIC_DISPATCH(level_bytes)(soft, length, mean, scratch, known);
}

} // namespace gr::blindrx::fec
#endif
