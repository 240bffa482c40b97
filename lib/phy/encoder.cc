#include "phy/encoder.h"

namespace gr::blindrx::phy
{

void write_control(const codeword& bits, const control_values& values,
                   std::array<float, control_fields> sizes, float* llr_buffer)
{
    for (const auto& field : bits.control) {
        std::vector<uint8_t> coded(field.code.coded_bits());
        field.code.encode(values[field.index], coded);
        field.map.write_bits(coded.data(), llr_buffer, sizes[field.index]);
    }
    for (const uint32_t position : bits.placeholders)
        llr_buffer[position] = certain;
}

void encoder::encode(const plan& planned, const per_layer<user_data>& users,
                     std::span<sample* const> layers)
{
    const auto& where = planned.allocation;
    d_llr_buffer.resize(planned.llr_floats());
    d_row.reshape(1, where.subcarriers);
    for (int user = 0; user < planned.users; ++user) {
        const codeword& bits = *planned.codewords[user];
        float* llr_buffer = &d_llr_buffer[planned.llr_offset(user)];
        d_block_bytes.resize(bits.code.block_bytes());
        d_coded.resize(bits.code.coded_bits());
        bits.code.segment(users[user].payload.first(bits.code.payload_bytes()), d_block_bytes);
        for (size_t index = 0; index < bits.maps.size(); ++index) {
            const auto& block = bits.code.blocks()[index];
            bits.code.encode(block, d_block_bytes, d_coded);
            bits.maps[index].write_bits(&d_coded[block.first_coded], llr_buffer);
        }
        if (!bits.control.empty())
            write_control(bits, *users[user].control, {certain, certain, certain}, llr_buffer);
    }
    for (int layer = 0; layer < where.layers; ++layer)
        for (int index = 0; index < where.data_count(); ++index) {
            map_soft(planned.format(layer, index), &d_llr_buffer[planned.llr_offset(layer, index)],
                     d_row[0]);
            dsp::from_row(d_row[0], where.subcarriers, layers[layer] + index * where.subcarriers);
        }
}

void encoder::encode(const plan& planned, std::span<const uint8_t> payloads,
                     std::span<sample* const> layers)
{
    encode(planned, {user_data{payloads}, {payloads.subspan(planned.code(0).payload_bytes())}},
           layers);
}

} // namespace gr::blindrx::phy
