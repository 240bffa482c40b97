#include "analysis/reference.h"

#include "phy/encoder.h"

namespace gr::blindrx::analysis
{

using namespace dsp;
using namespace phy;

std::vector<sample> reference_symbols(const lte::schedule& cell, const receiver::transmission& sent,
                                      const rows& equalized)
{
    const plan planned = cell.plan_of(sent.grant.subframe, {&sent.grant, 1});
    const auto& where = planned.allocation;
    const int width = where.subcarriers;
    std::vector<sample> data(where.layer_symbols()), symbols(max_symbols * width);
    if (sent.report.status == receiver::status::delivered) {
        encoder().encode(planned, per_layer<user_data>{{{sent.payload, &sent.control.bits}}},
                         std::array{data.data()});
    } else {
        aligned_vector<float> llrs(planned.bits_per_symbol(0) * half_row(width));
        rows nearest(1, width);
        for (int index = 0; index < where.data_count(); ++index) {
            demap(planned.format(0, index), equalized[index], 1e-12f, llrs.data());
            map_soft(planned.format(0, index), llrs.data(), nearest[0]);
            from_row(nearest[0], width, &data[index * width]);
        }
    }
    for (int index = 0; index < where.data_count(); ++index)
        std::copy_n(&data[index * width], width, &symbols[where.data_symbols[index] * width]);
    for (int index = 0; index < std::ssize(where.pilot_symbols); ++index)
        from_row(planned.pilot(0, index), width, &symbols[where.pilot_symbols[index] * width]);
    return symbols;
}

} // namespace gr::blindrx::analysis
