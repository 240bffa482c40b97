#pragma once

#include <sstream>
#include <stdexcept>

namespace gr::blindrx
{

/// Checks a parameter. The pieces of the message name it; Python sees a ValueError.
template <class... Pieces>
void require(bool holds, const Pieces&... message)
{
    if (holds) [[likely]]
        return;
    std::ostringstream text;
    (text << ... << message);
    throw std::invalid_argument(text.str());
}

} // namespace gr::blindrx
