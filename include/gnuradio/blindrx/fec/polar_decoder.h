#pragma once

#include <gnuradio/blindrx/fec/polar_code.h>

#include <memory>

namespace gr::blindrx::fec
{

/// Successive-cancellation decoding, with or without a list. It holds scratch for one thread.
class polar_decoder
{
public:
    static constexpr int max_list_size = 32;
    static void check_list_size(int list_size);

    /// With `adaptive` and a CRC that `may_stop_early`, only words that fail SC go to the list.
    explicit polar_decoder(std::shared_ptr<const polar_code> code, int list_size = 1,
                           bool adaptive = true);
    polar_decoder(polar_decoder&&) noexcept;
    polar_decoder& operator=(polar_decoder&&) noexcept;
    ~polar_decoder();

    const polar_code& code() const { return *d_code; }

    /// Any number of words: `sent_bits()` soft bits of any scale in, and `payload_bits()` out, for
    /// each. Positive means 1; 0 and NaN are erasures. `crc_ok` is empty or has one entry a word:
    /// 1 if the CRC holds or there is none, but always 0 for a word with fewer soft bits left
    /// than it has payload bits.
    void decode(std::span<const float> soft, std::span<uint8_t> payloads,
                std::span<uint8_t> crc_ok = {});
    void decode(std::span<const int8_t> soft, std::span<uint8_t> payloads,
                std::span<uint8_t> crc_ok = {});

private:
    class engine;
    class rate_recovery;
    template <class Soft>
    void decode_words(std::span<const Soft> soft, std::span<uint8_t> payloads,
                      std::span<uint8_t> crc_ok);

    std::shared_ptr<const polar_code> d_code;
    std::unique_ptr<engine> d_engine;
    /// Null without a rate matching.
    std::unique_ptr<rate_recovery> d_recovery;
};

} // namespace gr::blindrx::fec
