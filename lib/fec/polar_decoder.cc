#include "polar_rows.h"
#include "polar_search.h"

#include <gnuradio/blindrx/fec/polar_decoder.h>
#include <gnuradio/blindrx/fec/quantize.h>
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

/// A search, and the words that wait until it has a full group.
struct stage {
    struct entry {
        size_t word;
        bool decodable;
    };

    stage(const polar_code& code, std::unique_ptr<polar_search> made)
        : search(std::move(made)), width(search->width()), soft_stride(row_stride(code.length())),
          info_stride(row_stride(info_bytes(code))), soft(width * soft_stride),
          info(width * info_stride)
    {
    }

    int8_t* free_row() { return &soft[waiting.size() * soft_stride]; }

    std::unique_ptr<polar_search> search;
    size_t width, soft_stride, info_stride;
    aligned_vector<int8_t> soft;
    aligned_vector<uint8_t> info;
    std::vector<entry> waiting;
};

} // namespace

class polar_decoder::engine
{
public:
    engine(const polar_code& code, int list_size, bool adaptive)
        : d_code(code), d_magnitude(working_magnitude(code)), d_sent(row_stride(code.length()))
    {
        if (list_size == 1 || (adaptive && code.check()))
            d_stages.emplace_back(code, make_first_search(code));
        if (list_size > 1)
            d_stages.emplace_back(code, make_list_search(code, list_size));
    }

    template <class Soft>
    void decode(std::span<const Soft> soft, std::span<uint8_t> payloads, std::span<uint8_t> crc_ok)
    {
        const size_t length = d_code.length(), count = soft.size() / length;
        require(soft.size() == count * length && payloads.size() == count * d_code.payload_bits() &&
                    (crc_ok.empty() || crc_ok.size() == count),
                "each word takes ", length, " soft bits and gives ", d_code.payload_bits(),
                " bits");
        d_payloads = payloads;
        d_crc_ok = crc_ok;
        stage& first = d_stages.front();
        for (size_t word = 0; word < count; ++word) {
            int8_t* row = d_code.bit_reversed() ? d_sent.data() : first.free_row();
            const int known = condition(soft.subspan(word * length, length), row);
            if (d_code.bit_reversed())
                reverse_row(reinterpret_cast<uint8_t*>(row), length,
                            reinterpret_cast<uint8_t*>(first.free_row()));
            enqueue(first, {word, known >= d_code.payload_bits()});
        }
        for (stage& each : d_stages)
            if (!each.waiting.empty())
                run(each);
    }

private:
    int condition(std::span<const int8_t> word, int8_t* row) const
    {
        return condition_row(word, d_code.coset().data(), d_magnitude, row);
    }

    int condition(std::span<const float> word, int8_t* row) const
    {
        quantize(word, d_magnitude, INT8_MAX, {row, word.size()});
        return condition(std::span<const int8_t>(row, word.size()), row);
    }

    void enqueue(stage& queue, stage::entry word)
    {
        queue.waiting.push_back(word);
        if (queue.waiting.size() == queue.width)
            run(queue);
    }

    /// Delivers the waiting words, or passes those that fail on to the list.
    void run(stage& queue)
    {
        const size_t bits = d_code.payload_bits();
        stage& last = d_stages.back();
        queue.search->decode(queue.soft.data(), queue.waiting.size(), queue.info.data());
        for (size_t row = 0; row < queue.waiting.size(); ++row) {
            const stage::entry entry = queue.waiting[row];
            uint8_t* const info = &queue.info[row * queue.info_stride];
            const bool holds = crc_holds(d_code, info);
            if (!holds && &queue != &last) {
                std::copy_n(&queue.soft[row * queue.soft_stride], d_code.length(), last.free_row());
                enqueue(last, entry);
                continue;
            }
            unpack_row(info, d_payloads.subspan(entry.word * bits, bits));
            if (!d_crc_ok.empty())
                d_crc_ok[entry.word] = holds && entry.decodable;
        }
        queue.waiting.clear();
    }

    const polar_code& d_code;
    float d_magnitude;
    std::vector<stage> d_stages;
    /// A word in the order sent, on its way to natural order.
    aligned_vector<int8_t> d_sent;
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
