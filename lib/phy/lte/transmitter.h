#pragma once

#include "phy/encoder.h"
#include "phy/scfdma.h"

namespace gr::blindrx::phy::lte
{

/// Sends grants as their devices do, each on its own. Every one has the same power on a
/// subcarrier, at which the whole band would have a power of 1.
class transmitter
{
public:
    explicit transmitter(schedule::sptr cell)
        : d_schedule(std::move(cell)), d_modulator(d_schedule->carrier(), 1)
    {
    }

    /// Writes a subframe of samples, which are complete after `flush`.
    void add(const grant& granted, user_data data, sample* out)
    {
        require(granted.tbs > 0 && std::ssize(data.payload) == granted.tbs / 8,
                "the grant in subframe ", granted.subframe % ttis,
                " needs a payload of its own size");
        const plan planned = d_schedule->plan_of(granted.subframe, {&granted, 1});
        d_symbols.resize(planned.allocation.layer_symbols());
        const std::array symbols{d_symbols.data()}, samples{out};
        d_encoder.encode(planned, per_layer<user_data>{data}, symbols);
        d_modulator.add(planned, symbols, samples);
    }

    void flush() { d_modulator.flush(); }

private:
    schedule::sptr d_schedule;
    encoder d_encoder;
    modulator d_modulator;
    std::vector<sample> d_symbols;
};

} // namespace gr::blindrx::phy::lte
