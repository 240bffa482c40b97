#include "dsp/sample_packing.h"

#include <gnuradio/blindrx/require.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>

namespace gr::blindrx::dsp
{

namespace
{

/// Samples converted at a time, in one plain loop that the compiler turns into vector code.
constexpr size_t tile_samples = 1024;

/// Calls `visit` with a value of the type.
template <class Visit>
void with_type(part_type type, const Visit& visit)
{
    const auto tries = [&]<class Part>(Part part) {
        const char kind = std::is_floating_point_v<Part> ? 'f' : std::is_signed_v<Part> ? 'i' : 'u';
        const bool is_it = kind == type.kind && type.bytes == int(sizeof part);
        if (is_it)
            visit(part);
        return is_it;
    };
    require(tries(float()) || tries(double()) || tries(int8_t()) || tries(uint8_t()) ||
                tries(int16_t()) || tries(uint16_t()) || tries(int32_t()) || tries(uint32_t()),
            "no sample format has parts of kind ", type.kind, " and ", type.bytes, " bytes");
}

template <class Part>
struct scale {
    using real = std::conditional_t<sizeof(Part) < 4, float, double>;
    using whole = std::conditional_t<sizeof(Part) < 4, int32_t, int64_t>;
    static constexpr real full = uint64_t(1) << (8 * sizeof(Part) - 1);
    static constexpr real middle = std::is_signed_v<Part> ? 0 : full - real(0.5);
};

template <class Part>
float to_float(Part part)
{
    if constexpr (std::is_floating_point_v<Part>)
        return static_cast<float>(part);
    else
        return (part - scale<Part>::middle) * (1 / scale<Part>::full);
}

template <class Part>
Part from_float(float value)
{
    if constexpr (std::is_floating_point_v<Part>) {
        return value;
    } else {
        using real = typename scale<Part>::real;
        constexpr typename scale<Part>::whole lowest = std::numeric_limits<Part>::min();
        // Counted from the lowest value, truncation rounds.
        const real steps = value * scale<Part>::full + (scale<Part>::middle - lowest + real(0.5));
        const real inside = std::min(std::max(real(0), steps), 2 * scale<Part>::full - 1);
        return static_cast<Part>(static_cast<decltype(lowest)>(inside) + lowest);
    }
}

} // namespace

void unpack_samples(part_type type, const void* parts, size_t count,
                    std::span<sample* const> channels)
{
    const size_t stride = channels.size(), step = tile_samples / stride;
    std::array<sample, tile_samples> tile;
    with_type(type, [&]<class Part>(Part) {
        for (size_t first = 0; first < count; first += step) {
            const size_t length = std::min(step, count - first);
            const Part* in = static_cast<const Part*>(parts) + 2 * stride * first;
            std::transform(in, in + 2 * stride * length, reinterpret_cast<float*>(tile.data()),
                           [](Part part) { return to_float(part); });
            for (size_t channel = 0; channel < stride; ++channel)
                for (size_t i = 0; i < length; ++i)
                    std::memcpy(&channels[channel][first + i], &tile[i * stride + channel],
                                sizeof(sample));
        }
    });
}

void pack_samples(part_type type, std::span<const sample* const> channels, size_t count,
                  void* parts)
{
    const size_t stride = channels.size(), step = tile_samples / stride;
    std::array<sample, tile_samples> tile;
    with_type(type, [&]<class Part>(Part) {
        for (size_t first = 0; first < count; first += step) {
            const size_t length = std::min(step, count - first);
            for (size_t channel = 0; channel < stride; ++channel)
                for (size_t i = 0; i < length; ++i)
                    std::memcpy(&tile[i * stride + channel], &channels[channel][first + i],
                                sizeof(sample));
            const auto* in = reinterpret_cast<const float*>(tile.data());
            std::transform(in, in + 2 * stride * length,
                           static_cast<Part*>(parts) + 2 * stride * first,
                           [](float value) { return from_float<Part>(value); });
        }
    });
}

} // namespace gr::blindrx::dsp
