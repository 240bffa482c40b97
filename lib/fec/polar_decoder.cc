#include "polar_levels.h"
#include "polar_rows.h"
#include "polar_search.h"

#include <gnuradio/blindrx/fec/polar_decoder.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gr::blindrx::fec
{
namespace
{

/// The mean magnitude to scale a word to. At the noise level where a code of this rate starts to
/// work, about Eb/N0 = 2 dB, one step is then a fixed part of a nat and 127 is beyond doubt.
float working_magnitude(const polar_code& code)
{
    constexpr float steps_per_nat = 4.5f, eb_n0 = 1.6f, coarsest = 3;
    const float mean_llr = 4 * eb_n0 * code.info_bits() / code.length();
    const float magnitude = std::sqrt(mean_llr * (mean_llr + 4 / std::numbers::pi_v<float>));
    return std::max(coarsest, steps_per_nat * magnitude);
}

/// At the lowest rates so many soft bits add up that bytes saturate on noise alone. A list of one
/// is the same search in 16 bits.
std::unique_ptr<polar_search> make_first_search(const polar_code& code)
{
    constexpr int most_repetition = 100;
    return code.length() > most_repetition * code.info_bits() ? make_list_search(code, 1)
                                                              : make_sc_search(code);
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

class polar_decoder::engine
{
public:
    engine(const polar_code& code, int list_size, bool adaptive)
        : d_code(code), d_length(code.length()), d_bits(code.payload_bits()),
          d_magnitude(working_magnitude(code)),
          d_first(code, list_size == 1 || (adaptive && code.check())
                            ? make_first_search(code)
                            : make_list_search(code, list_size)),
          d_known(d_first.width)
    {
        if (list_size > 1 && adaptive && code.check())
            d_second = std::make_unique<stage>(code, make_list_search(code, list_size));
    }

    template <class Soft>
    void decode(std::span<const Soft> soft, std::span<uint8_t> payloads, std::span<uint8_t> crc_ok)
    {
        const size_t count = soft.size() / d_length;
        require(soft.size() == count * d_length && payloads.size() == count * d_bits &&
                    (crc_ok.empty() || crc_ok.size() == count),
                "each word takes ", d_length, " soft bits and gives ", d_bits, " bits");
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
                judge(words, first, group);
        }
        if (!d_waiting.empty())
            run_second();
    }

private:
    struct failure {
        size_t word;
        bool decodable;
    };

    /// Gives a group its verdicts, and passes the words that fail on to the list.
    void judge(const int8_t* words, size_t first, size_t count)
    {
        for (size_t row = 0; row < count; ++row) {
            const bool holds = crc_holds(d_code, d_first.info_row(row));
            const bool decodable = d_known[row] >= d_bits;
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
    size_t d_length, d_bits;
    float d_magnitude;
    stage d_first;
    /// The list, where it takes only the words that fail the first search.
    std::unique_ptr<stage> d_second;
    std::vector<size_t> d_known;
    std::vector<failure> d_waiting;
    std::span<uint8_t> d_payloads, d_crc_ok;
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
    d_engine = std::make_unique<engine>(*d_code, list_size, adaptive);
}

polar_decoder::polar_decoder(polar_decoder&&) noexcept = default;
polar_decoder& polar_decoder::operator=(polar_decoder&&) noexcept = default;
polar_decoder::~polar_decoder() = default;

void polar_decoder::decode(std::span<const float> soft, std::span<uint8_t> payloads,
                           std::span<uint8_t> crc_ok)
{
    d_engine->decode(soft, payloads, crc_ok);
}

void polar_decoder::decode(std::span<const int8_t> soft, std::span<uint8_t> payloads,
                           std::span<uint8_t> crc_ok)
{
    d_engine->decode(soft, payloads, crc_ok);
}

} // namespace gr::blindrx::fec
