#pragma once

#include "dsp/rows.h"

#include <array>
#include <map>
#include <vector>

namespace gr::blindrx::dsp
{

/// Unitary DFTs of many rows, one row in each vector lane.
///
/// A packet needs dozens of short transforms. Side by side they need no shuffles at any size,
/// unlike a library's single transforms, and no row's result depends on its neighbours.
class dft
{
public:
    enum direction { forward, inverse };

    /// `size` is a multiple of 4 with no prime factor above 5. Rows come with `inputs` values, the
    /// rest being zero, and leave with their first `outputs`; both are multiples of 4.
    dft(direction way, int size, int inputs, int outputs);
    dft(direction way, int size) : dft(way, size, size, size) {}

    static bool supports(int size);

    /// Queues a row, and transforms the queue if it is full. `out` may be `in`.
    void add(const float* in, float* out);
    /// Transforms what is still queued.
    void flush();
    /// Always below `widest`.
    int queued() const { return d_queue.count; }

    struct stage {
        int radix;
        std::vector<sample> twiddles;
    };
    struct plan {
        direction way;
        int size, inputs, outputs;
        std::vector<stage> stages;
        /// Where the in-place transform leaves each output.
        std::vector<int> position;
    };
    struct queue {
        std::array<const float*, widest> in;
        std::array<float*, widest> out;
        int count = 0;
    };

private:
    plan d_plan;
    queue d_queue;
};

/// Transforms of whatever sizes come up, each size with a queue of its own.
class dft_bank
{
public:
    explicit dft_bank(dft::direction way) : d_way(way) {}

    dft& of_size(int size) { return d_sizes.try_emplace(size, d_way, size).first->second; }

    void flush()
    {
        for (auto& [size, transform] : d_sizes)
            if (transform.queued())
                transform.flush();
    }

private:
    dft::direction d_way;
    std::map<int, dft> d_sizes;
};

} // namespace gr::blindrx::dsp
