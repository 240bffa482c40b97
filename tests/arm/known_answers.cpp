// Checks the codecs and the DFT against their definitions, and prints digests of what the decoders
// make of noisy words. Those must be the same on every processor.
#include "dsp/dft.h"
#include <gnuradio/blindrx/fec/polar_decoder.h>
#include <gnuradio/blindrx/fec/turbo_codec.h>
#include <gnuradio/blindrx/require.h>
#include <gnuradio/blindrx/vector_target.h>

#include <bit>
#include <iostream>
#include <numbers>
#include <numeric>
#include <random>

using namespace gr::blindrx;

namespace
{

using bits = std::vector<uint8_t>;

/// The standard fixes this generator's output, but not that of its distributions.
std::mt19937 generator; // NOLINT

bits random_bits(size_t count)
{
    bits values(count);
    for (uint8_t& bit : values)
        bit = generator() % 2;
    return values;
}

/// Noise with a standard deviation of 18, from -62 to 62.
template <class Soft>
std::vector<Soft> received(const bits& sent, int amplitude)
{
    std::vector<Soft> soft;
    for (const uint8_t bit : sent) {
        int value = (bit ? amplitude : -amplitude) - 62;
        for (int term = 0; term < 4; ++term)
            value += int(generator() % 32);
        soft.push_back(Soft(value));
    }
    return soft;
}

/// Strong words must come back whole. Weak ones must not, or their digest would show nothing more.
template <class Soft, class Decode>
void check_decoder(const std::string& name, const bits& payloads, const bits& sent,
                   const Decode& decode)
{
    bits decoded(payloads.size());
    decode(std::span<const Soft>(received<Soft>(sent, 60)), decoded);
    require(decoded == payloads, name, " is wrong on strong words");
    decode(std::span<const Soft>(received<Soft>(sent, 5)), decoded);
    require(decoded != payloads, name, " is too good on weak words");
    std::cout << name << ' ' << fec::crc::named("crc32").of_bits(decoded) << '\n';
}

/// A Reed-Muller code of about half rate. The chain repeats and scrambles it, with parity checks.
std::shared_ptr<fec::polar_code> polar(int length, bool bit_reversed, bool chained)
{
    std::vector<int> positions;
    for (unsigned i = 0; i < unsigned(length); ++i)
        if (2 * std::popcount(i) >= std::countr_zero(unsigned(length)))
            positions.push_back(int(i));
    fec::polar_chain chain;
    if (chained) {
        chain.parity_positions = {length / 2 + 1};
        for (int j = 0; j < length + 5; ++j)
            chain.sources.push_back(3 * j % length);
        chain.scrambler = random_bits(chain.sources.size());
    }
    return std::make_shared<fec::polar_code>(length, positions, bit_reversed, bits(), bit_reversed,
                                             length > 32 ? "crc16" : "", chain);
}

void check_polar(const std::shared_ptr<fec::polar_code>& code)
{
    for (const int list_size : {1, 8, 13, 32}) {
        // Few words are decoded one by one, and many side by side.
        for (const size_t words : {5, list_size == 1 ? 70 : 9}) {
            const bits payloads = random_bits(words * code->payload_bits());
            bits sent(words * code->sent_bits());
            code->encode(payloads, sent);
            fec::polar_decoder decoder(code, list_size, words > 5);
            const auto decode = [&](auto soft, bits& out) { decoder.decode(soft, out); };
            const std::string name = "polar " + std::to_string(code->sent_bits()) + ", list " +
                                     std::to_string(list_size);
            check_decoder<float>(name, payloads, sent, decode);
            check_decoder<int8_t>(name, payloads, sent, decode);
        }
    }
}

void check_turbo(int size, const std::string& crc)
{
    constexpr size_t blocks = 20;
    fec::turbo_codec codec(size, crc);
    const bits payloads = random_bits(blocks * codec.payload_size());
    bits sent(blocks * codec.coded_size());
    codec.encode(payloads, sent);
    const auto decode = [&](auto soft, bits& out) { codec.decode(soft, 4, out); };
    check_decoder<float>("turbo " + std::to_string(size), payloads, sent, decode);
    check_decoder<int8_t>("turbo " + std::to_string(size), payloads, sent, decode);
}

void check_dft(int size, dsp::dft::direction way)
{
    const int half = dsp::half_row(size);
    const auto values = received<float>(random_bits(2 * size_t(half)), 9);
    const aligned_vector<float> in(values.begin(), values.end());
    aligned_vector<float> out(in.size());
    dsp::dft transform(way, size);
    transform.add(in.data(), out.data());
    transform.flush();
    const double step = (way == dsp::dft::forward ? -2 : 2) * std::numbers::pi / size;
    for (int k = 0; k < size; ++k) {
        std::complex<double> sum;
        for (int n = 0; n < size; ++n)
            sum += std::complex<double>(in[n], in[half + n]) * std::polar(1.0, step * k * n);
        const auto error = sum / std::sqrt(size) - std::complex<double>(out[k], out[half + k]);
        require(std::abs(error) < 1e-3, "the DFT of size ", size, " is wrong at bin ", k);
    }
}

} // namespace

int main()
{
    std::cerr << "Known answers on " << vector_target() << '\n';
    for (const int length : {16, 128, 1024}) {
        check_polar(polar(length, false, false));
        check_polar(polar(length, true, false));
    }
    check_polar(polar(256, false, true));
    for (const int size : {40, 528, 6144})
        for (const char* crc : {"", "crc24b"})
            check_turbo(size, crc);
    for (const int size : {12, 128, 300})
        for (const auto way : {dsp::dft::forward, dsp::dft::inverse})
            check_dft(size, way);
}
