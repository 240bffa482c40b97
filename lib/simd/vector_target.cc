#include <gnuradio/blindrx/vector_target.h>

#include <hwy/targets.h>

#include <stdexcept>

namespace gr::blindrx
{
namespace
{

/// A lone target runs without asking the processor. Highway 1.0.3 would deny NEON to one that lacks
/// AES, as the Raspberry Pi 4 does.
constexpr bool lone_target = (HWY_TARGETS & (HWY_TARGETS - 1)) == 0;

std::vector<int64_t> usable_targets()
{
    if constexpr (lone_target)
        return {HWY_TARGETS};
    else
        return hwy::SupportedAndGeneratedTargets();
}

/// Read once, because selecting a target hides the others from Highway.
const std::vector<int64_t> available = usable_targets();

} // namespace

std::vector<std::string> vector_targets()
{
    std::vector<std::string> names;
    names.reserve(available.size());
    for (const int64_t target : available)
        names.emplace_back(hwy::TargetName(target));
    return names;
}

std::string vector_target()
{
    return hwy::TargetName(usable_targets().front());
}

void use_vector_target(const std::string& name)
{
    for (const int64_t target : available) {
        if (name != hwy::TargetName(target))
            continue;
        if constexpr (!lone_target)
            hwy::SetSupportedTargetsForTest(target);
        return;
    }
    throw std::invalid_argument("this machine has no vector target named " + name);
}

} // namespace gr::blindrx
