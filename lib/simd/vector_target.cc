#include <gnuradio/blindrx/vector_target.h>

#include <hwy/targets.h>

#include <stdexcept>

namespace gr::blindrx
{
namespace
{

/// Read once, because selecting a target hides the others from Highway.
const std::vector<int64_t> available = hwy::SupportedAndGeneratedTargets();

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
    return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front());
}

void use_vector_target(const std::string& name)
{
    for (const int64_t target : available)
        if (name == hwy::TargetName(target))
            return hwy::SetSupportedTargetsForTest(target);
    throw std::invalid_argument("this machine has no vector target named " + name);
}

} // namespace gr::blindrx
