#include "polar_bits.h"

#include <gnuradio/blindrx/fec/polar_decoder.h>
#include <gnuradio/blindrx/fec/quantize.h>
#include <gnuradio/blindrx/require.h>

#include <algorithm>

namespace gr::blindrx::fec
{

struct polar_decoder::engine {
    /// A node of n bits has its soft bits at [n, 2n).
    struct path {
        std::vector<int> soft;
        std::vector<uint8_t> x;
        int metric = 0;
    };
    const polar_code& code;
    size_t list_size;
    bool adaptive;
    std::vector<int> frozen; ///< the value, or -1
    std::vector<path> paths;

    void leaf(int position, size_t keep)
    {
        const size_t count = paths.size();
        for (size_t i = 0; i < count; ++i) {
            const int soft = paths[i].soft[1];
            const uint8_t bit = frozen[position] < 0 ? soft > 0 : frozen[position];
            paths[i].x[position] = bit;
            paths[i].metric += bit != (soft > 0) ? std::abs(soft) : 0;
            if (frozen[position] < 0 && keep > 1) {
                paths.push_back(paths[i]);
                paths.back().x[position] ^= 1;
                paths.back().metric += std::abs(soft);
            }
        }
        if (keep > 1)
            std::ranges::stable_sort(paths, {}, &path::metric);
        paths.resize(std::min(keep, paths.size()));
    }

    void node(int first, int size, size_t keep)
    {
        if (size == 1)
            return leaf(first, keep);
        const int half = size / 2;
        for (auto& p : paths)
            for (int i = 0; i < half; ++i) {
                const int a = p.soft[size + i], b = p.soft[size + half + i];
                p.soft[half + i] = std::min(std::max(a, b), -std::min(a, b));
            }
        node(first, half, keep);
        for (auto& p : paths)
            for (int i = 0; i < half; ++i)
                p.soft[half + i] =
                    p.soft[size + half + i] + p.soft[size + i] * (1 - 2 * p.x[first + i]);
        node(first + half, half, keep);
        for (auto& p : paths)
            for (int i = first; i < first + half; ++i)
                p.x[i] ^= p.x[i + half];
    }

    bool decode(std::span<const int8_t> soft, size_t keep, std::span<uint8_t> payload)
    {
        const int length = code.length();
        paths.assign(1, {std::vector<int>(2 * length), std::vector<uint8_t>(length)});
        for (int i = 0; i < length; ++i)
            paths[0].soft[length + i] = soft[code.bit_reversed() ? reverse_index(i, length) : i];
        node(0, length, keep);
        std::vector<uint8_t> info;
        for (auto& p : paths) {
            if (!code.systematic())
                polar_transform(p.x);
            info.clear();
            for (const int position : code.info_positions())
                info.push_back(p.x[position]);
            const bool ok = !code.check() || code.check()->of_bits(info) == 0;
            if (ok || &p == paths.data())
                std::copy_n(info.begin(), payload.size(), payload.begin());
            if (ok)
                return true;
        }
        return false;
    }
};

polar_decoder::polar_decoder(std::shared_ptr<const polar_code> code, int list_size, bool adaptive)
    : d_code(std::move(code))
{
    require(d_code != nullptr, "the decoder needs a code");
    require(list_size >= 1 && list_size <= max_list_size, "list_size must be 1 to ", max_list_size,
            ", not ", list_size);
    std::vector<int> frozen(d_code->length());
    for (const int position : d_code->info_positions())
        frozen[position] = -1;
    auto value = d_code->frozen_values().begin();
    for (int& entry : frozen)
        entry = entry < 0 ? entry : *value++;
    d_engine = std::make_unique<engine>(
        engine{*d_code, size_t(list_size), adaptive && d_code->check(), frozen, {}});
}

polar_decoder::polar_decoder(polar_decoder&&) noexcept = default;
polar_decoder& polar_decoder::operator=(polar_decoder&&) noexcept = default;
polar_decoder::~polar_decoder() = default;

void polar_decoder::decode(std::span<const float> soft, std::span<uint8_t> payloads,
                           std::span<uint8_t> crc_ok)
{
    const size_t length = d_code->length();
    std::vector<int8_t> steps(soft.size());
    for (size_t i = 0; i + length <= soft.size(); i += length)
        quantize(soft.subspan(i, length), 24, 127, std::span(steps).subspan(i, length));
    decode(steps, payloads, crc_ok);
}

void polar_decoder::decode(std::span<const int8_t> soft, std::span<uint8_t> payloads,
                           std::span<uint8_t> crc_ok)
{
    const size_t length = d_code->length(), bits = d_code->payload_bits();
    const size_t count = soft.size() / length;
    require(soft.size() == count * length && payloads.size() == count * bits &&
                (crc_ok.empty() || crc_ok.size() == count),
            "each word takes ", length, " soft bits and gives ", bits, " bits");
    for (size_t i = 0; i < count; ++i) {
        const auto word = soft.subspan(i * length, length);
        const auto payload = payloads.subspan(i * bits, bits);
        const bool ok = (d_engine->adaptive && d_engine->decode(word, 1, payload)) ||
                        d_engine->decode(word, d_engine->list_size, payload);
        if (!crc_ok.empty())
            crc_ok[i] = ok && std::ranges::any_of(word, [](int8_t value) { return value != 0; });
    }
}

} // namespace gr::blindrx::fec
