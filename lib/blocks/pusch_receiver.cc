#include "blocks/pusch_receiver.h"

#include <gnuradio/io_signature.h>

namespace gr::blindrx
{

namespace
{

/// Bits are a vector and not a symbol, since symbols are never freed.
struct to_pmt {
    pmt::pmt_t operator()(std::monostate) const { return nullptr; }
    pmt::pmt_t operator()(bool flag) const { return pmt::from_bool(flag); }
    pmt::pmt_t operator()(int64_t number) const { return pmt::from_long(number); }
    pmt::pmt_t operator()(double number) const { return pmt::from_double(number); }
    pmt::pmt_t operator()(std::string_view name) const { return pmt::intern(std::string(name)); }
    pmt::pmt_t operator()(std::span<const uint8_t> bits) const
    {
        return pmt::init_u8vector(bits.size(), bits.data());
    }
};

} // namespace

pusch_receiver::pusch_receiver(const phy::lte::schedule::sptr& grants, int antennas,
                               const receiver::policy& policy, int turbo_iterations,
                               const receiver::success_estimator& success)
    : durable_block("pusch_receiver",
                    io_signature::makev(2, 2,
                                        {phy::grid_layout(grants->carrier(), antennas).grid_bytes(),
                                         sizeof(sync::arrival)}),
                    io_signature::make(0, 0, 0)),
      d_kernel(grants, antennas, policy, turbo_iterations, success),
      d_grid_bytes(input_signature()->sizeof_stream_item(0))
{
    message_port_register_out(d_pdus);
    message_port_register_out(d_reports);
}

void pusch_receiver::run(int, const gr_vector_int& available, const gr_vector_const_void_star& in,
                         gr_vector_void_star&)
{
    int added = 0;
    for (; added < std::ranges::min(available) && !d_kernel.is_full(); ++added)
        d_kernel.add(static_cast<const float*>(in[0]) + added * (d_grid_bytes / sizeof(float)),
                     static_cast<const sync::arrival*>(in[1])[added]);
    const bool backlog = std::ranges::min(available) >= phy::batch_of(d_grid_bytes);
    for (const auto& sent : d_kernel.flush(receiver::threads_for(d_grid_bytes), backlog))
        publish(sent);
    take(0, added);
    take(1, added);
}

pmt::pmt_t pdu_of(const receiver::transmission& sent)
{
    static const auto keys = [] {
        std::vector<pmt::pmt_t> all;
        for (const auto& [name, value] : receiver::transmission{}.fields())
            all.push_back(pmt::intern(name));
        return all;
    }();
    pmt::pmt_t fields = pmt::make_dict();
    const auto values = sent.fields();
    for (size_t i = values.size(); i-- > 0;)
        if (const auto held = std::visit(to_pmt(), values[i].second))
            fields = pmt::dcons(pmt::cons(keys[i], held), fields);
    return pmt::cons(fields, pmt::init_u8vector(sent.payload.size(), sent.payload));
}

void pusch_receiver::publish(const receiver::transmission& sent)
{
    const auto pdu = pdu_of(sent);
    if (sent.report.status == receiver::status::delivered && !sent.report.repeat)
        message_port_pub(d_pdus, pdu);
    message_port_pub(d_reports, pdu);
}

} // namespace gr::blindrx
