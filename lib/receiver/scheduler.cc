#include <gnuradio/blindrx/receiver/scheduler.h>

#include <set>

namespace gr::blindrx::receiver
{

policy::policy(const std::string& text)
{
    const size_t colon = std::min(text.find(':'), text.size());
    const std::string name = text.substr(0, colon);
    std::set<int> listed;
    bool valid = true;
    for (size_t i = colon; i < text.size(); i += 2) {
        const int k = text[i + 1] - '0';
        valid &= (i == colon || text[i] == ',') && k >= 0 && k <= last_branch;
        listed.insert(k);
    }
    kind = name == "fixed" ? fixed : name == "branch" ? branch : cascade;
    valid &= kind == branch || (kind == fixed ? listed.size() == 1 : text == "cascade");
    require(valid, "unknown policy '", text,
            "'; choose cascade, fixed:K, branch or branch:K,K,... with K from 0 to 8");
    branches =
        listed.empty() ? std::vector{0, last_branch} : std::vector(listed.begin(), listed.end());
}

scheduler::scheduler(const waveform::packet_layout& layout, receiver::policy chosen,
                     int turbo_iterations)
    : d_loop(layout, turbo_iterations), d_policy(std::move(chosen))
{
}

void scheduler::receive(const packet_batch& batch, std::span<const int> branches)
{
    require(d_policy.kind != policy::branch || std::ssize(branches) == batch.count,
            "the policy 'branch' needs a branch for each packet");
    const auto goes_on = [&](int packet) {
        const auto& progress = d_loop.progress(packet);
        const int last = d_policy.kind == policy::branch ? std::min(branches[packet], last_branch)
                                                         : d_policy.branches.back();
        const bool over =
            d_policy.kind == policy::cascade && (d_loop.delivered(packet) || progress.stalled);
        if (over || progress.passes > last)
            return false;
        d_next.push_back(packet);
        return true;
    };

    d_loop.begin(batch);
    for (int packet = 0; packet < batch.count; ++packet)
        if (!d_loop.progress(packet).stalled)
            d_next.push_back(packet);
    while (!d_next.empty()) {
        d_waiting.swap(d_next);
        d_next.clear();
        d_loop.pass(d_waiting, goes_on);
    }
}

} // namespace gr::blindrx::receiver
