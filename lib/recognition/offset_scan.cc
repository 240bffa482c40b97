#include "recognition/offset_scan.h"

#include "aligned.h"
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "recognition/offset_scan.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::blindrx::recognition::HWY_NAMESPACE
{

namespace hn = hwy::HWY_NAMESPACE;

using byte_tag = hn::ScalableTag<uint8_t>;
using bytes = hn::Vec<byte_tag>;
constexpr size_t lanes = hn::MaxLanes(byte_tag());

/// The size of a product, without its sign, and no larger than an erasure.
HWY_INLINE bytes size_of(bytes product)
{
    const byte_tag d;
    return hn::Min(hn::And(product, hn::Set(d, 0x7F)), hn::Set(d, 15));
}

/// Sums over the words the products that start at `Count` vectors of consecutive samples.
template <size_t Count>
HWY_INLINE void sum_run(const uint8_t* word, std::span<const int> taps, int period, int words,
                        bytes magnitudes, int16_t* sums)
{
    // So many sizes add up below the sign bit, on top of one more.
    constexpr size_t safe_taps = 7;
    const byte_tag d;
    const hn::RebindToSigned<byte_tag> signed_bytes;
    const hn::ScalableTag<int16_t> d16;
    hn::Vec<decltype(d16)> even[Count], odd[Count];
    for (size_t i = 0; i < Count; ++i)
        even[i] = odd[i] = hn::Zero(d16);
    for (int w = 0; w < words; ++w, word += period) {
        bytes products[Count];
        for (size_t i = 0; i < Count; ++i)
            products[i] = hn::LoadU(d, word + taps[0] + i * lanes);
        for (size_t tap = 1, limit = 1 + safe_taps; tap < taps.size(); ++tap) {
            if (tap == limit) {
                for (bytes& product : products)
                    product = hn::Or(size_of(product), hn::And(product, hn::Set(d, 0x80)));
                limit += safe_taps;
            }
            for (size_t i = 0; i < Count; ++i)
                products[i] += hn::LoadU(d, word + taps[tap] + i * lanes);
        }
        for (size_t i = 0; i < Count; ++i) {
            const auto size =
                hn::BitCast(signed_bytes, hn::TableLookupBytes(magnitudes, size_of(products[i])));
            const auto sign = hn::BitCast(signed_bytes, products[i]);
            const auto value = hn::BitCast(
                d16, hn::IfThenElse(hn::Lt(sign, hn::Zero(signed_bytes)), hn::Neg(size), size));
            even[i] += hn::ShiftRight<8>(hn::ShiftLeft<8>(value));
            odd[i] += hn::ShiftRight<8>(value);
        }
    }
    for (size_t i = 0; i < Count; ++i)
        hn::StoreInterleaved2(even[i], odd[i], d16, sums + i * lanes);
}

/// Adds `weight` times one check's sum, or its square unless `coherent`, to each offset's total.
void add_check(const uint8_t* stream, std::span<const int> taps, int words,
               const int8_t* magnitudes, bool coherent, bool centred, float weight, int16_t* sums,
               std::span<float> totals)
{
    constexpr int run = 4;
    const int period = int(totals.size());
    const bytes table = hn::LoadDup128(byte_tag(), reinterpret_cast<const uint8_t*>(magnitudes));
    int first = 0;
    for (; first + run * int(lanes) <= period; first += run * lanes)
        sum_run<run>(stream + first, taps, period, words, table, sums + first);
    for (; first < period; first += lanes)
        sum_run<1>(stream + first, taps, period, words, table, sums + first);

    int total = 0;
    for (int offset = 0; offset < period; ++offset)
        total += sums[offset];
    const float mean = centred ? float(total) / float(period) : 0;
    for (int offset = 0; offset < period; ++offset) {
        const float sum = float(sums[offset]) - mean;
        totals[offset] += weight * sum * (coherent ? 1 : sum);
    }
}

} // namespace gr::blindrx::recognition::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::blindrx::recognition
{

HWY_EXPORT(add_check);

offset_scan::offset_scan(std::span<const float> soft_bits, std::span<const float> typical,
                         int longest_period)
    : d_size(int(soft_bits.size())), d_longest_period(longest_period)
{
    // The sums of all offsets must fit 32 bits.
    require(longest_period > 0 && longest_period <= 1 << 16, "a period must be 1 to 65536");
    constexpr float steps_per_nat = 4;
    const auto size_of = [](float soft_bit) {
        const float steps = -steps_per_nat * std::log(std::min(std::abs(soft_bit), 1.0f));
        return steps < erased ? int(std::lround(steps)) : erased;
    };
    d_bytes.assign(soft_bits.size() + longest_period + vector_bytes, erased);
    for (size_t i = 0; i < soft_bits.size(); ++i)
        d_bytes[i] = size_of(soft_bits[i]) | (soft_bits[i] < 0 ? 0x80 : 0);
    std::array<double, erased + 1> shares{};
    for (const float soft_bit : typical)
        shares[size_of(soft_bit)] += 1.0 / double(typical.size());
    for (int size = 0; size < erased; ++size)
        d_magnitudes[size] = int8_t(std::lround(INT8_MAX * std::exp(-size / steps_per_nat)));

    std::array<double, erased + 1> product{1};
    for (int weight = 0; weight <= longest_period; ++weight) {
        double variance = 0;
        std::array<double, erased + 1> next{};
        for (int size = 0; size < erased; ++size) {
            variance += product[size] * d_magnitudes[size] * d_magnitudes[size];
            for (int more = 0; size + more < erased; ++more)
                next[size + more] += product[size] * shares[more];
        }
        d_variance.push_back(float(variance));
        product = next;
    }
}

int offset_scan::words(int period) const
{
    require(period > 0 && period <= d_longest_period, "the period must be 1 to ", d_longest_period);
    return std::min(most_words, d_size / period);
}

void offset_scan::scan(const check_set& set, bool centred, std::span<float> evidence) const
{
    const check_conditions& given = set.given;
    const int period = int(evidence.size()), words = given.words;
    require(words <= this->words(period), "the stream has fewer than ", words, " words");
    std::ranges::fill(evidence, 0);
    std::vector<int16_t> sums(period + vector_bytes);
    float total = 0, squares = 0;
    for (const auto& [taps, snr] : set.checks) {
        require(!taps.empty() && std::ssize(taps) <= period && std::ranges::min(taps) >= 0 &&
                    std::ranges::max(taps) < period,
                "a check must lie within the period");
        const float variance = given.heard_words() * d_variance[taps.size()];
        if (variance < 1)
            continue;
        // The weights of the likelihood ratios, for a sum of known and of unknown sign.
        const float of_sum = given.heard_words() * snr;
        const float weight = given.coherent ? std::sqrt(of_sum) : of_sum / (1 + of_sum);
        const float scale = given.coherent ? std::sqrt(variance) : variance;
        HWY_DYNAMIC_DISPATCH(add_check)
        (d_bytes.data(), taps, words, d_magnitudes.data(), given.coherent, centred, weight / scale,
         sums.data(), evidence);
        total += weight;
        squares += weight * weight;
    }
    if (squares == 0)
        return;
    // A coherent total is Gaussian, and an energy close to chi-squared with total^2 / squares
    // degrees of freedom. By Chernoff's bound, random bits reach s nats at most once in exp(s).
    for (float& value : evidence)
        if (given.coherent)
            value = value > 0 || centred ? value * value / (2 * squares) : 0;
        else
            value =
                value > total ? total * total / squares * energy_evidence(value / total - 1) : 0;
}

} // namespace gr::blindrx::recognition
#endif
