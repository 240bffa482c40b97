#pragma once

#include "phy/link.h"

namespace gr::blindrx::phy
{

/// The bits of one user's control fields, one a byte.
using control_values = std::array<std::array<uint8_t, fec::control_code::max_bits>, control_fields>;

struct user_data {
    std::span<const uint8_t> payload;
    /// Read only if the plan has control fields.
    const control_values* control = nullptr;
};

/// Writes a user's control bits into its LLR buffer, each field with the given size.
void write_control(const codeword& bits, const control_values& values,
                   std::array<float, control_fields> sizes, float* llr_buffer);

/// From payloads to constellation symbols: CRC, code, rate matching, scrambling and mapping.
class encoder
{
public:
    /// One packet. Each layer gets `allocation::layer_symbols()`.
    void encode(const plan& planned, const per_layer<user_data>& users,
                std::span<sample* const> layers);

    /// A link's packet, from the payload of each user in turn.
    void encode(const plan& planned, std::span<const uint8_t> payloads,
                std::span<sample* const> layers);

private:
    std::vector<uint8_t> d_block_bytes, d_coded;
    aligned_vector<float> d_llr_buffer;
    dsp::rows d_row;
};

} // namespace gr::blindrx::phy
