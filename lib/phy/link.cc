#include "phy/link.h"

#include <gnuradio/blindrx/require.h>

namespace gr::blindrx::phy
{

plan link::plan_of(uint64_t packet, per_layer<int> transmission) const
{
    plan made = plan_of(packet);
    for (int user = 0; user < users(); ++user) {
        require(transmission[user] >= 0 && transmission[user] < transmissions(),
                "transmission must be 0 to ", transmissions() - 1, ", one for each rv of the link");
        made.codewords[user] = d_parts.transmissions[transmission[user]][user];
    }
    return made;
}

int link::payload_bytes() const
{
    int total = 0;
    for (int user = 0; user < users(); ++user)
        total += code(user).payload_bytes();
    return total;
}

int link::sent_bits() const
{
    int total = 0;
    for (int layer = 0; layer < layers(); ++layer)
        total += layer_symbols() * plan_of(0).bits_per_symbol(layer);
    return total;
}

} // namespace gr::blindrx::phy
