#include "receiver/single_pass.h"

namespace gr::blindrx::receiver
{

using namespace dsp;
using namespace phy;

namespace
{

/// Calls `visit` with the position of each of a packet's bits, in the order in which they are sent.
template <class Visit>
void for_sent_bits(const plan& planned, const Visit& visit)
{
    for (int user = 0; user < planned.users; ++user)
        for (const int first = planned.llr_offset(user);
             const auto& map : planned.codewords[user]->maps)
            map.for_each([&](int, size_t position) { visit(first + position); });
}

} // namespace

void to_llr_buffer(const link& link, const float* llrs, float* llr_buffer)
{
    static constexpr float largest = 1e30f;
    for_sent_bits(link.plan_of(0), [&](uint32_t position) {
        const float llr = *llrs++;
        llr_buffer[position] = std::isnan(llr) ? 0 : std::clamp(llr, -largest, largest);
    });
}

void from_llr_buffer(const link& link, const float* llr_buffer, float* llrs)
{
    for_sent_bits(link.plan_of(0), [&](uint32_t position) { *llrs++ = llr_buffer[position]; });
}

equalizer_pass::equalizer_pass(packet_layout layout)
    : d_layout(std::move(layout)),
      d_soft(equalizer::group_size({d_layout.link().plan_of(0), nullptr, d_layout.antennas()})),
      d_llr_buffer(d_soft.size() * d_layout.link().plan_of(0).llr_floats())
{
}

void equalizer_pass::run(int packets, const float* items, const float* priors, float* llrs,
                         sample* symbols, const true_channels* truth)
{
    const auto& link = d_layout.link();
    const size_t bits = link.sent_bits();
    std::vector<equalizer_job> jobs;
    for (int first = 0; first < packets; first += std::ssize(jobs)) {
        jobs.clear();
        for (int i = 0; i < std::min<int>(packets - first, d_soft.size()); ++i) {
            const float* item = d_layout.item(items, first + i);
            const plan& planned = link.plan_of(header<grid_header>(item).number);
            float* llr_buffer = &d_llr_buffer[i * planned.llr_floats()];
            d_soft[i].start(planned.allocation);
            if (priors) {
                to_llr_buffer(link, priors + (first + i) * bits, llr_buffer);
                to_soft_bits({llr_buffer, size_t(planned.llr_floats())});
            }
            jobs.push_back(
                {.grid = {planned, item, d_layout.antennas()},
                 .channel = truth ? truth->channel(first + i) : item + d_layout.grid_floats(),
                 .soft = &d_soft[i],
                 .llr_buffer = llr_buffer,
                 .fresh = {priors != nullptr, priors != nullptr},
                 .calibrate = !truth});
            if (truth)
                jobs.back().hops = symbol_hops(planned.allocation);
        }
        d_equalizer.take_prior(jobs);
        d_equalizer.equalize(jobs);
        for (const auto& job : jobs) {
            from_llr_buffer(link, job.llr_buffer, llrs);
            llrs += bits;
            for (int row = 0; symbols && row < job.soft->estimate.count(); ++row) {
                from_row(job.soft->estimate[row], link.subcarriers(), symbols);
                symbols += link.subcarriers();
            }
        }
    }
}

decoder_pass::decoder_pass(const link::sptr& link, int turbo_iterations)
    : d_link(link), d_decoder(turbo_iterations), d_reports(*link),
      d_decodings(d_decoder.capacity(link->plan_of(0))), d_llr_buffer(link->plan_of(0).llr_floats())
{
}

void decoder_pass::run(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
                       float* posteriors)
{
    decode(numbers, llrs, reports, posteriors, false);
}

void decoder_pass::resume(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
                          float* posteriors)
{
    require(d_kept.empty() || d_kept.size() == numbers.size(), "this decoder holds the state of ",
            d_kept.size(), " packets, and got ", numbers.size());
    d_kept.resize(numbers.size());
    decode(numbers, llrs, reports, posteriors, true);
}

void decoder_pass::decode(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
                          float* posteriors, bool keeps_state)
{
    const plan& planned = d_link->plan_of(0);
    const size_t bits = d_link->sent_bits();
    for (size_t first = 0, count; first < numbers.size(); first += count) {
        count = std::min(numbers.size() - first, d_decodings.size());
        auto* const decodings = keeps_state ? &d_kept[first] : d_decodings.data();
        for (size_t i = 0; i < count; ++i) {
            to_llr_buffer(*d_link, llrs + (first + i) * bits, d_llr_buffer.data());
            for (int user = 0; user < planned.users; ++user) {
                auto& decoding = decodings[i][user];
                if (!keeps_state || decoding.blocks.empty())
                    d_decoder.start(planned.code(user), decoding);
                d_decoder.add(*planned.codewords[user], &d_llr_buffer[planned.llr_offset(user)], {},
                              decoding);
            }
        }
        d_decoder.flush();
        for (size_t i = 0; i < count; ++i)
            conclude(numbers[first + i], decodings[i], reports + (first + i) * d_reports.bytes(),
                     posteriors ? posteriors + (first + i) * bits : nullptr);
    }
}

void decoder_pass::conclude(uint64_t number, per_layer<user_decoding>& users, uint8_t* report,
                            float* posterior)
{
    const plan& planned = d_link->plan_of(0);
    std::fill_n(report, d_reports.bytes(), 0);
    for (int user = 0; user < planned.users; ++user) {
        auto& outcome = d_reports.report(report, user);
        outcome = {.packet = number,
                   .snr_db = NAN,
                   .evm = NAN,
                   .passes = 1,
                   .rv = uint8_t(d_link->rv(user, 0))};
        users[user].end_pass(planned.code(user), outcome, d_reports.payload(report, user).data());
        if (posterior)
            decoder::feed_back(*planned.codewords[user], users[user], feedback_form::llrs,
                               &d_llr_buffer[planned.llr_offset(user)]);
    }
    if (posterior)
        from_llr_buffer(*d_link, d_llr_buffer.data(), posterior);
}

} // namespace gr::blindrx::receiver
