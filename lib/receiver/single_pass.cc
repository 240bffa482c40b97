#include <gnuradio/blindrx/receiver/single_pass.h>

namespace gr::blindrx::receiver
{

using namespace waveform;

namespace
{

/// LLRs from outside may be anything, and NaN is an erasure.
void to_planes(const link& link, const float* llrs, float* planes)
{
    constexpr float largest = 1e30f;
    for (int user = 0; user < link.users(); ++user)
        for (const uint32_t place : link.places(user)) {
            const float llr = *llrs++;
            planes[place] = std::isnan(llr) ? 0 : std::clamp(llr, -largest, largest);
        }
}

void from_planes(const link& link, const float* planes, float* llrs)
{
    for (int user = 0; user < link.users(); ++user)
        for (const uint32_t place : link.places(user))
            *llrs++ = planes[place];
}

} // namespace

equalizer_pass::equalizer_pass(const packet_layout& layout)
    : d_layout(layout), d_equalizer(layout),
      d_beliefs(d_equalizer.group_size(), symbol_beliefs(layout.link())),
      d_planes(d_beliefs.size() * layout.link().plane_floats())
{
}

void equalizer_pass::run(int packets, const float* items, const float* priors, float* llrs,
                         sample* symbols)
{
    const auto& link = d_layout.link();
    const size_t bits = link.sent_bits();
    std::vector<equalizer_job> jobs;
    for (int first = 0; first < packets; first += std::ssize(jobs)) {
        jobs.clear();
        for (int i = 0; i < std::min<int>(packets - first, d_beliefs.size()); ++i) {
            const float* item = d_layout.item(items, first + i);
            float* planes = &d_planes[i * link.plane_floats()];
            d_beliefs[i].has_prior = d_beliefs[i].has_estimate = false;
            if (priors)
                to_planes(link, priors + (first + i) * bits, planes);
            jobs.push_back({item,
                            item + d_layout.grid_floats(),
                            &d_beliefs[i],
                            planes,
                            {priors != nullptr, priors != nullptr}});
        }
        d_equalizer.take_prior(jobs);
        d_equalizer.equalize(jobs);
        for (const auto& job : jobs) {
            from_planes(link, job.planes, llrs);
            llrs += bits;
            for (int row = 0; symbols && row < job.beliefs->estimate.count(); ++row) {
                from_row(job.beliefs->estimate[row], link.subcarriers(), symbols);
                symbols += link.subcarriers();
            }
        }
    }
}

decoder_pass::decoder_pass(const link::sptr& link, int turbo_iterations)
    : d_link(link), d_decoder(link, turbo_iterations), d_reports(*link),
      d_planes(link->plane_floats())
{
    for (int i = 0; i < d_decoder.capacity() * link->users(); ++i)
        d_decodings.push_back(d_decoder.make_decoding(i % link->users()));
}

void decoder_pass::run(std::span<const uint64_t> numbers, const float* llrs, uint8_t* reports,
                       float* posteriors)
{
    const size_t users = d_link->users(), bits = d_link->sent_bits();
    for (size_t first = 0, count; first < numbers.size(); first += count) {
        count = std::min<size_t>(numbers.size() - first, d_decoder.capacity());
        for (size_t i = 0; i < count; ++i) {
            to_planes(*d_link, llrs + (first + i) * bits, d_planes.data());
            for (size_t user = 0; user < users; ++user) {
                d_decodings[i * users + user].clear();
                d_decoder.add(user, 0, d_planes.data(), {}, d_decodings[i * users + user]);
            }
        }
        d_decoder.flush();
        for (size_t i = 0; i < count; ++i)
            conclude(numbers[first + i], std::span(d_decodings).subspan(i * users, users),
                     reports + (first + i) * d_reports.bytes(),
                     posteriors ? posteriors + (first + i) * bits : nullptr);
    }
}

void decoder_pass::conclude(uint64_t number, std::span<user_decoding> users, uint8_t* report,
                            float* posterior)
{
    std::fill_n(report, d_reports.bytes(), 0);
    for (int user = 0; user < d_link->users(); ++user) {
        const bool passed =
            users[user].deliver(d_link->code(user), d_reports.payload(report, user));
        d_reports.report(report,
                         user) = {.packet = number,
                                  .snr_db = NAN,
                                  .evm = NAN,
                                  .turbo_iterations = uint32_t(users[user].turbo_iterations),
                                  .status = passed ? status::delivered : status::failed,
                                  .passes = 1};
        if (posterior)
            d_decoder.feed_back(user, 0, users[user], d_planes.data());
    }
    if (posterior)
        from_planes(*d_link, d_planes.data(), posterior);
}

} // namespace gr::blindrx::receiver
