#include "fec/polar/levels.h"
#include "fec/polar/rows.h"
#include "fec/polar/search.h"

#include "fec/quantize.h"
#include <gnuradio/blindrx/fec/polar_decoder.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gr::blindrx::fec
{
namespace
{

/// How many of a segment's coded bits are sent, once or more.
int coded_bits_sent(const polar_code& code)
{
    if (!code.rate_matched())
        return code.length();
    std::vector<bool> sent(size_t(code.chain().segments) * code.length());
    for (const int source : code.chain().sources)
        if (source >= 0)
            sent[source] = true;
    return std::max(1, int(std::count(sent.begin(), sent.end(), true)) / code.chain().segments);
}

/// The mean magnitude to scale a word to. At the noise level where a code of this rate starts to
/// work, about Eb/N0 = 2 dB, one step is then a fixed part of a nat and 127 is beyond doubt.
float working_magnitude(const polar_code& code)
{
    // Below a mean of `coarsest`, rounding would erase too many values.
    constexpr float steps_per_nat = 4.5f, eb_n0 = 1.6f, coarsest = 3;
    const float mean_llr = 4 * eb_n0 * code.info_bits() / coded_bits_sent(code);
    const float magnitude = std::sqrt(mean_llr * (mean_llr + 4 / std::numbers::pi_v<float>));
    return std::max(coarsest, steps_per_nat * magnitude);
}

/// At the lowest rates so many soft bits add up that bytes saturate on noise alone. A list of one
/// is the same search in 16 bits, and it follows parity-check bits.
std::unique_ptr<polar_search> make_first_search(const polar_code& code)
{
    constexpr int most_repetition = 100;
    const bool as_list = code.length() > most_repetition * code.info_bits() ||
                         !code.chain().parity_positions.empty();
    return as_list ? make_list_search(code, 1) : make_sc_search(code);
}

/// A search, with room for one group of words and for its results.
struct stage {
    stage(const polar_code& code, std::unique_ptr<polar_search> made)
        : search(std::move(made)), width(search->width()), stride(row_stride(info_bytes(code))),
          soft(width * code.length() + vector_bytes), info(width * stride)
    {
    }

    uint8_t* info_row(size_t row) { return &info[row * stride]; }

    std::unique_ptr<polar_search> search;
    size_t width, stride;
    aligned_vector<int8_t> soft;
    aligned_vector<uint8_t> info;
};

} // namespace

/// Decodes segments of `length()` soft bits.
class polar_decoder::engine
{
public:
    engine(const polar_code& code, int list_size, bool sc_first)
        : d_code(code), d_length(code.length()), d_bits(code.segment_bits()),
          d_least_known(d_bits + code.chain().shortened.size() / code.chain().segments),
          d_magnitude(working_magnitude(code)),
          d_first(code, list_size == 1 || sc_first ? make_first_search(code)
                                                   : make_list_search(code, list_size)),
          d_known(d_first.width)
    {
        if (list_size > 1 && sc_first)
            d_second = std::make_unique<stage>(code, make_list_search(code, list_size));
    }

    template <class Soft>
    void decode(std::span<const Soft> soft, std::span<uint8_t> payloads, std::span<uint8_t> crc_ok)
    {
        const size_t count = soft.size() / d_length;
        d_payloads = payloads;
        d_crc_ok = crc_ok;
        for (size_t first = 0; first < count; first += d_first.width) {
            const size_t group = std::min(d_first.width, count - first);
            const int8_t* words = level_words(soft.subspan(first * d_length), d_length, d_magnitude,
                                              d_first.soft.data(), {d_known.data(), group});
            d_first.search->decode(words, group, d_first.info.data());
            unpack_rows(d_first.info.data(), d_first.stride, d_bits,
                        payloads.subspan(first * d_bits, group * d_bits));
            if (d_second || !crc_ok.empty())
                check_group(words, first, group);
        }
        if (!d_waiting.empty())
            run_second();
    }

private:
    struct failure {
        size_t word;
        bool decodable;
    };

    /// Checks the CRCs of a group, and passes the words that fail on to the list.
    void check_group(const int8_t* words, size_t first, size_t count)
    {
        for (size_t row = 0; row < count; ++row) {
            const bool holds = crc_holds(d_code, d_first.info_row(row));
            const bool decodable = d_known[row] >= d_least_known;
            report(first + row, holds && decodable);
            if (holds || !d_second)
                continue;
            std::copy_n(words + row * d_length, d_length,
                        &d_second->soft[d_waiting.size() * d_length]);
            d_waiting.push_back({first + row, decodable});
            if (d_waiting.size() == d_second->width)
                run_second();
        }
    }

    void run_second()
    {
        d_second->search->decode(d_second->soft.data(), d_waiting.size(), d_second->info.data());
        for (size_t row = 0; row < d_waiting.size(); ++row) {
            const auto [word, decodable] = d_waiting[row];
            uint8_t* const info = d_second->info_row(row);
            unpack_rows(info, d_second->stride, d_bits, d_payloads.subspan(word * d_bits, d_bits));
            report(word, crc_holds(d_code, info) && decodable);
        }
        d_waiting.clear();
    }

    void report(size_t word, bool passed)
    {
        if (!d_crc_ok.empty())
            d_crc_ok[word] = passed;
    }

    const polar_code& d_code;
    size_t d_length, d_bits, d_least_known;
    float d_magnitude;
    stage d_first;
    /// The list, where it takes only the words that fail the first search.
    std::unique_ptr<stage> d_second;
    std::vector<size_t> d_known;
    std::vector<failure> d_waiting;
    std::span<uint8_t> d_payloads, d_crc_ok;
};

/// Takes words as sent to the engine's segments, and its results back to payloads.
class polar_decoder::rate_recovery
{
public:
    explicit rate_recovery(const polar_code& code)
        : d_code(code), d_segments(code.chain().segments), d_coded(d_segments * code.length()),
          d_group(std::max<size_t>(vector_bytes, group_bytes / d_coded)),
          d_magnitude(working_magnitude(code)), d_sums(1 + d_coded), d_scratch(code.sent_bits())
    {
    }

    template <class Soft>
    void decode(engine& segments, std::span<const Soft> soft, std::span<uint8_t> payloads,
                std::span<uint8_t> crc_ok)
    {
        const size_t sent = d_code.sent_bits(), count = soft.size() / sent;
        const size_t bits = d_code.payload_bits(), filler = d_code.chain().filler_bits;
        for (size_t first = 0; first < count; first += d_group) {
            const size_t group = std::min(d_group, count - first);
            d_soft.resize(group * d_coded);
            d_bits.resize(group * (filler + bits));
            d_passed.resize(group * d_segments);
            for (size_t word = 0; word < group; ++word)
                recover(&soft[(first + word) * sent], &d_soft[word * d_coded]);
            segments.decode<int8_t>(d_soft, d_bits, d_passed);
            for (size_t word = 0; word < group; ++word) {
                std::copy_n(&d_bits[word * (filler + bits) + filler], bits,
                            &payloads[(first + word) * bits]);
                const auto passed = std::span(d_passed).subspan(word * d_segments, d_segments);
                if (!crc_ok.empty())
                    crc_ok[first + word] = std::ranges::min(passed);
            }
        }
    }

private:
    /// Words are recovered in groups that stay in the cache, but that fill the lanes.
    static constexpr size_t group_bytes = 1 << 17;

    template <class Soft>
    void recover(const Soft* sent, int8_t* coded)
    {
        const auto sums = std::span(d_sums).subspan(1);
        d_code.chain().recover(sent, sums, d_scratch.data());
        quantize(sums, d_magnitude, INT8_MAX, {coded, d_coded});
        const auto coset = d_code.coset();
        for (const int bit : d_code.chain().shortened)
            coded[bit] = coset[bit & (coset.size() - 1)] ? INT8_MAX : -INT8_MAX;
    }

    const polar_code& d_code;
    size_t d_segments, d_coded, d_group;
    float d_magnitude;
    std::vector<float> d_sums, d_scratch;
    aligned_vector<int8_t> d_soft;
    std::vector<uint8_t> d_bits, d_passed;
};

void polar_decoder::check_list_size(int list_size)
{
    require(list_size >= 1 && list_size <= max_list_size, "list_size must be 1 to ", max_list_size,
            ", not ", list_size);
}

polar_decoder::polar_decoder(std::shared_ptr<const polar_code> code, int list_size, bool adaptive)
    : d_code(std::move(code))
{
    require(d_code != nullptr, "the decoder needs a code");
    check_list_size(list_size);
    const bool wide_crc = d_code->check() && d_code->check()->may_stop_early();
    d_engine = std::make_unique<engine>(*d_code, list_size, adaptive && wide_crc);
    if (d_code->rate_matched())
        d_recovery = std::make_unique<rate_recovery>(*d_code);
}

polar_decoder::polar_decoder(polar_decoder&&) noexcept = default;
polar_decoder& polar_decoder::operator=(polar_decoder&&) noexcept = default;
polar_decoder::~polar_decoder() = default;

template <class Soft>
void polar_decoder::decode_words(std::span<const Soft> soft, std::span<uint8_t> payloads,
                                 std::span<uint8_t> crc_ok)
{
    const size_t sent = d_code->sent_bits(), bits = d_code->payload_bits();
    const size_t count = soft.size() / sent;
    require(soft.size() == count * sent && payloads.size() == count * bits &&
                (crc_ok.empty() || crc_ok.size() == count),
            "each word takes ", sent, " soft bits and gives ", bits, " bits");
    if (d_recovery)
        d_recovery->decode(*d_engine, soft, payloads, crc_ok);
    else
        d_engine->decode(soft, payloads, crc_ok);
}

void polar_decoder::decode(std::span<const float> soft, std::span<uint8_t> payloads,
                           std::span<uint8_t> crc_ok)
{
    decode_words(soft, payloads, crc_ok);
}

void polar_decoder::decode(std::span<const int8_t> soft, std::span<uint8_t> payloads,
                           std::span<uint8_t> crc_ok)
{
    decode_words(soft, payloads, crc_ok);
}

} // namespace gr::blindrx::fec
